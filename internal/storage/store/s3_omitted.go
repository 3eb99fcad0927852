//go:build shapeloom_noaws

package store

import (
	"context"
	"errors"
)

func openS3(context.Context, string) (Store, error) {
	return nil, errors.New("this program was built without S3: build it again without the tag shapeloom_noaws, or name a folder")
}
