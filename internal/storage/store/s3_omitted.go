//go:build shapeloom_nos3

package store

import (
	"context"
	"errors"
)

func openS3(context.Context, string) (Store, error) {
	return nil, errors.New("this program was built without S3: build it again without the tag shapeloom_nos3, or name a folder")
}
