package producer

import (
	"context"
	"errors"
)

func (f *file) sendParquet(context.Context, string) error     { return errors.ErrUnsupported }
func (f *file) sendThroughGDAL(context.Context, string) error { return errors.ErrUnsupported }
func (f *file) sendIndex(context.Context) error               { return errors.ErrUnsupported }
