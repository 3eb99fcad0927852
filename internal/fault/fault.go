// Package fault tells the errors that a retry may cure from those that need a
// person. Every error is transient unless it is marked.
package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as bad input, bad settings or corruption.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// Permanentf is Permanent of fmt.Errorf.
func Permanentf(format string, args ...any) error { return permanent{fmt.Errorf(format, args...)} }

// IsPermanent reports whether err, or an error it wraps, was marked.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// Retry calls try, with backoff, until it succeeds, fails permanently, or has
// failed for as long as patience; 0 is for ever.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	wait := backoff.NewExponentialBackOff()
	wait.InitialInterval, wait.MaxInterval = 20*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		if IsPermanent(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(wait), backoff.WithMaxElapsedTime(patience))
	return backoff.LastError(err)
}
