package producer

import (
	"context"
	"errors"
)

func (f *file) sendIndex(context.Context) error { return errors.ErrUnsupported }
