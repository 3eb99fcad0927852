package store

import "context"

type wrapperKey struct{}

// WithWrapper returns a context under which Open passes each store through wrap.
// It is how tests put faults between the pipeline and its store.
func WithWrapper(ctx context.Context, wrap func(Store) Store) context.Context {
	return context.WithValue(ctx, wrapperKey{}, wrap)
}

func wrapped(ctx context.Context, st Store) Store {
	if wrap, ok := ctx.Value(wrapperKey{}).(func(Store) Store); ok {
		return wrap(st)
	}
	return st
}
