package reducer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// collector is a Sealer that only notes what it is given.
type collector struct{ values []string }

func (c *collector) Add(_ []byte, batch wire.Batch, _ int64) error {
	for value := range wire.Frames(batch.Rows) {
		c.values = append(c.values, fmt.Sprintf("%.8s/%d", value, len(value)))
	}
	return nil
}

func (*collector) Seal() (*protocol.Sealed, error) { return &protocol.Sealed{}, nil }

func TestOnlyAcceptedAttemptsAreReduced(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	brokers := testkafka.Brokers(t)
	client, err := kafka.Config{Brokers: brokers}.Connect("test")
	must(err)
	defer client.Close()
	topic, err := client.Topic(t.Context(), testkafka.Topic(t, brokers, 1, nil))
	must(err)

	accepted, zombie, echo := client.Writer(topic.Name, "accepted"), client.Writer(topic.Name, "zombie"), client.Writer(topic.Name, "accepted")
	var span schemas.Range
	for _, write := range []struct {
		by    *kafka.Writer
		value string
	}{
		{accepted, "first"},
		{zombie, "stale"},
		{echo, "first"}, // what a retry leaves
		{accepted, strings.Repeat("long", 400_000)},
		{zombie, "stale"},
		{accepted, "last"},
	} {
		must(write.by.Write(t.Context(), 0, []byte("1"), wire.AppendFrame(nil, []byte(write.value)), nil))
		written, err := write.by.Flush(t.Context())
		must(err)
		span = span.Union(written[0])
	}

	var got collector
	sealed, err := reduction(t.Context(), &role.Task{Shuffle: kafka.Transport{Client: client}, Order: &protocol.Order{
		Plan: protocol.Plan{Shuffle: topic}, Reductions: []protocol.Reduction{{Range: span}}, Accepted: map[string][]string{"accepted": nil},
	}}, &got)
	must(err)
	if want := []string{"first/5", "longlong/1600000", "last/4"}; !slices.Equal(got.values, want) || sealed.Values != 3 {
		t.Errorf("reduced %v and counted %d, want %v", got.values, sealed.Values, want)
	}
}
