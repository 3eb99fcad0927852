package kafka

import (
	"bytes"
	"context"
	"iter"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// Transport is a transport.Source and a transport.Shuffle in a cluster's topics.
type Transport struct{ Client *Client }

func (t Transport) Reader(topic protocol.Topic, partition int32) transport.Reader {
	return t.Client.Reader(topic, partition)
}

func (t Transport) Sender(topic protocol.Topic, attempt string) transport.Sender {
	return sender{t.Client.Writer(topic.Name, attempt)}
}

type sender struct{ *Writer }

func (s sender) Send(ctx context.Context, partition int32, key, values []byte) error {
	return s.Write(ctx, partition, key, values, func() { wire.Release(values) })
}

func (t Transport) Receive(
	ctx context.Context, topic protocol.Topic, partition int32, span schemas.Range, accepted func(string) bool,
) iter.Seq2[transport.Block, error] {
	return func(yield func(transport.Block, error) bool) {
		joiners := map[string]*Joiner{}
		for batch, err := range t.Client.Reader(topic, partition).Read(ctx, span) {
			if err != nil {
				yield(transport.Block{}, err)
				return
			}
			for i := range batch.Records {
				record := &batch.Records[i]
				stamp, _ := StampOf(record)
				if !accepted(stamp.Writer) {
					continue
				}
				if joiners[stamp.Writer] == nil {
					joiners[stamp.Writer] = new(Joiner)
				}
				values, whole := joiners[stamp.Writer].Join(stamp, record.Value)
				if whole && len(values) <= maxValue { // a longer one was joined in new memory
					values = append(wire.NewBuffer(len(values)), values...)
				}
				if whole && !yield(transport.Block{Attempt: stamp.Writer, Key: bytes.Clone(record.Key), Values: values}, nil) {
					return
				}
			}
		}
	}
}
