package index

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// Reject is input that could not be read, and the record that it came from.
type Reject struct {
	schemas.Reject
	schemas.Origin
	Topic string
}

// Rejects yields the stored rejects, each in memory of its own. An error comes last,
// with a nil reject.
func (x *Index) Rejects(ctx context.Context) iter.Seq2[*Reject, error] {
	return func(yield func(*Reject, error) bool) {
		v := x.view.Load()
		for i := range v.Rejects {
			err := x.scanSegment(ctx, &v.Rejects[i], func(row *schemas.Row) error {
				reject := &Reject{Reject: typing.RejectOf(&row.Shape), Origin: row.Origin, Topic: v.Settings.Topic}
				reject.Data, reject.Key = bytes.Clone(reject.Data), bytes.Clone(reject.Key)
				if !yield(reject, nil) {
					return errEnough
				}
				return nil
			})
			if err != nil {
				if !errors.Is(err, errEnough) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

func (x *Index) scanSegment(ctx context.Context, meta *manifest.Segment, visit func(*schemas.Row) error) error {
	r, err := x.readers.get(ctx, meta, false)
	if err != nil {
		return err
	}
	defer r.release()
	return r.Scan(ctx, visit)
}
