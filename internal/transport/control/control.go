// Package control carries orders and reports over an index's control topic. It
// promises only that a message arrives whole or not at all: the protocol
// survives messages that are lost, late or doubled. Only the messages of this
// protocol.Version are delivered.
package control

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Message is an order or a report.
type Message struct {
	Order  *protocol.Order  `json:"order,omitempty"`
	Report *protocol.Report `json:"report,omitempty"`
	// Throttled says that a quota may keep the sender from saying more for a while.
	Throttled bool `json:"throttled,omitzero"`
	// Offset is where the message's last record lies.
	Offset schemas.Offset `json:"-"`
}

// envelope is a message on the topic. Every version must keep these two members.
// Version 1 had a bare Message, so its processes find no order or report in this.
type envelope[M Message | jsontext.Value] struct {
	Version int `json:"version"`
	Message M   `json:"message"`
}

// Send writes a message and returns the offsets that it spans.
func Send(ctx context.Context, client *kafka.Client, topic string, m Message) (schemas.Range, error) {
	// Errors may quote bad input, which need not be UTF-8.
	body, err := json.Marshal(envelope[Message]{protocol.Version, m}, jsontext.AllowInvalidUTF8(true))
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
// on an order that a later one has replaced. foreign is told of each message of another
// version that arrives after those.
func Follow(ctx context.Context, client *kafka.Client, topic protocol.Topic, out chan<- []Message, foreign func(version int)) error {
	for {
		// A reader that falls behind the trimming has missed only what is over.
		if err := follow(ctx, client, topic, out, foreign); !errors.Is(err, kafka.ErrOffsetOutOfRange) {
			return err
		}
	}
}

func follow(ctx context.Context, client *kafka.Client, topic protocol.Topic, out chan<- []Message, foreign func(version int)) error {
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
		at = fetched.End
		for _, record := range fetched.Records {
			m, version := decode(partial.join(&record))
			m.Offset = record.Offset
			if version == protocol.Version {
				messages = append(messages, m)
			}
			switch {
			case version == 0, m.Offset < held[0].End:
			case version != protocol.Version:
				foreign(version)
			case m.Throttled:
				client.ShareThrottle()
			}
		}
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

// join returns the message that a record completes, or nil.
func (js joiners) join(record *transport.Record) []byte {
	stamp, ok := kafka.StampOf(record)
	if !ok {
		return nil
	}
	if js[stamp.Writer] == nil {
		js[stamp.Writer] = &kafka.Joiner{}
	}
	body, _ := js[stamp.Writer].Join(stamp, record.Value)
	if !stamp.More {
		delete(js, stamp.Writer)
	}
	return body
}

// decode returns a message's version, or 0 if it cannot be read. The message is valid only if that is ours.
func decode(body []byte) (m Message, version int) {
	e := envelope[jsontext.Value]{Version: 1}
	if json.Unmarshal(body, &e) != nil || e.Version == protocol.Version && json.Unmarshal(e.Message, &m) != nil {
		return Message{}, 0
	}
	return m, e.Version
}
