// Package control carries orders and reports over an index's control topic. It
// promises only that a message arrives whole or not at all: the protocol
// survives messages that are lost, late or doubled.
package control

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Message is an order or a report.
type Message struct {
	Order  *protocol.Order  `json:"order,omitempty"`
	Report *protocol.Report `json:"report,omitempty"`
	// Offset is where the message's last record lies.
	Offset schemas.Offset `json:"-"`
}

// Send writes a message and returns the offsets that it spans.
func Send(ctx context.Context, client *kafka.Client, topic string, m Message) (schemas.Range, error) {
	// Errors may quote bad input, which need not be UTF-8.
	body, err := json.Marshal(m, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return schemas.Range{}, fmt.Errorf("encoding a control message: %w", err)
	}
	writer := client.Writer(topic, manifest.NewID())
	if err := writer.Write(ctx, 0, nil, body, nil); err != nil {
		return schemas.Range{}, err
	}
	written, err := writer.Flush(ctx)
	return written[0], err
}

// Follow sends the topic's messages to out until ctx ends or the topic cannot be
// read. All that the topic already holds comes as one slice, so that nobody acts
// on an order that a later one has replaced.
func Follow(ctx context.Context, client *kafka.Client, topic protocol.Topic, out chan<- []Message) error {
	for {
		// A reader that falls behind the trimming has missed only what is over.
		if err := follow(ctx, client, topic, out); !errors.Is(err, kafka.ErrOffsetOutOfRange) {
			return err
		}
	}
}

func follow(ctx context.Context, client *kafka.Client, topic protocol.Topic, out chan<- []Message) error {
	held, err := client.Offsets(ctx, topic)
	if err != nil {
		return err
	}
	reader := client.Reader(topic, 0)
	partial := joiners{}
	var messages []Message
	for at := held[0].Start; ; {
		fetched, err := reader.Poll(ctx, at)
		if err != nil {
			return err
		}
		at, messages = fetched.End, partial.decode(messages, fetched)
		if at < held[0].End || len(messages) == 0 {
			continue
		}
		select {
		case out <- messages:
			messages = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// joiners holds the messages that have arrived in part, by id.
type joiners map[string]*kafka.Joiner

func (js joiners) decode(messages []Message, fetched kafka.Fetched) []Message {
	for _, record := range fetched.Records {
		stamp, ok := kafka.StampOf(record)
		if !ok {
			continue
		}
		if js[stamp.Writer] == nil {
			js[stamp.Writer] = &kafka.Joiner{}
		}
		body, whole := js[stamp.Writer].Join(stamp, record.Value)
		if !stamp.More {
			delete(js, stamp.Writer)
		}
		m := Message{Offset: schemas.Offset(record.Offset)}
		if whole && json.Unmarshal(body, &m) == nil {
			messages = append(messages, m)
		}
	}
	return messages
}
