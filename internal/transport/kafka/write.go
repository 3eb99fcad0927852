package kafka

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// maxValue keeps a record well inside Kafka's default limit of 1 MiB.
const maxValue = 512 << 10

// Writer sends stamped values of any size to one topic. Only one goroutine may use it.
type Writer struct {
	client    *Client
	topic     string
	id        string
	sequences map[int32]uint32

	pending sync.WaitGroup
	mu      sync.Mutex
	written manifest.Ranges
	err     error
}

// Writer returns a writer whose records bear id.
func (c *Client) Writer(topic, id string) *Writer {
	return &Writer{client: c, topic: topic, id: id, sequences: map[int32]uint32{}, written: manifest.Ranges{}}
}

// Write queues a value, in several records if it is large, and returns the error
// of an earlier write if there is one. It calls sent once Kafka has the value.
// While the queue is full it blocks, until the client is closed at the latest.
func (w *Writer) Write(ctx context.Context, partition int32, key, value []byte, sent func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Cancelling a record would fail other writers' records in its partition too.
	ctx = context.WithoutCancel(ctx)
	for more := true; more; {
		piece := value[:min(len(value), maxValue)]
		value = value[len(piece):]
		more = len(value) > 0
		stamp := protocol.Stamp{Writer: w.id, Sequence: w.sequences[partition], More: more}
		w.sequences[partition]++
		w.pending.Add(1)
		w.client.kgo.Produce(ctx, &kgo.Record{
			Topic: w.topic, Partition: partition, Key: key, Value: piece,
			Headers: []kgo.RecordHeader{{Key: protocol.StampHeader, Value: stamp.Bytes()}},
		}, func(record *kgo.Record, err error) {
			if w.acknowledge(record, err) && !stamp.More && sent != nil {
				sent()
			}
			w.pending.Done()
		})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

func (w *Writer) acknowledge(record *kgo.Record, err error) (ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		at := schemas.Offset(record.Offset)
		w.written[record.Partition] = w.written[record.Partition].Union(schemas.Range{Start: at, End: at + 1})
	} else if w.err == nil {
		w.err = fmt.Errorf("writing to topic %s, partition %d: %w", w.topic, record.Partition, needs("Write", err))
	}
	return w.err == nil
}

// Flush waits until Kafka has acknowledged every write, and returns the offsets they span.
func (w *Writer) Flush(ctx context.Context) (manifest.Ranges, error) {
	done := make(chan struct{})
	go func() {
		w.pending.Wait()
		close(done)
	}()
	select {
	case <-done:
		return w.written, w.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// StampOf returns the stamp of a record from a Writer.
func StampOf(record *transport.Record) (protocol.Stamp, bool) {
	if len(record.Headers) == 0 || record.Headers[0].Key != protocol.StampHeader {
		return protocol.Stamp{}, false
	}
	return protocol.ParseStamp(record.Headers[0].Value)
}

// Joiner turns one writer's records in one partition back into its values.
type Joiner struct {
	next uint32
	// pieces are joined only once all have come, which copies a long value twice and not five times.
	pieces [][]byte
}

// Join takes the writer's next record and returns the value that it completes,
// if it does. A record out of sequence is a retry's double, or follows a loss
// that the caller's counts will show; either way it is dropped.
func (j *Joiner) Join(stamp protocol.Stamp, piece []byte) (value []byte, ok bool) {
	if stamp.Sequence != j.next {
		return nil, false
	}
	j.next++
	if stamp.More {
		j.pieces = append(j.pieces, bytes.Clone(piece))
		return nil, false
	}
	if j.pieces == nil {
		return piece, true
	}
	value, j.pieces = slices.Concat(append(j.pieces, piece)...), nil
	return value, true
}
