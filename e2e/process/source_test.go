//go:build linux

package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

const sourcePartitions = 4

// source is a topic and an upstream producer that uses no code of shapeloom's.
type source struct {
	t       *testing.T
	brokers []string
	topic   string
	client  *kgo.Client
	admin   *kadm.Client
	random  *rand.Rand
	sent    atomic.Int64
}

func newSource(t *testing.T, brokers []string) *source {
	s := &source{t: t, brokers: brokers, topic: testkafka.Topic(t, brokers, sourcePartitions, nil), random: rand.New(rand.NewPCG(1, 2))}
	s.client = must(kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(s.topic), kgo.MetadataMinAge(100*time.Millisecond)))
	s.admin = kadm.NewClient(s.client)
	t.Cleanup(s.client.Close)
	return s
}

const garbage = "no shape"

// send publishes numbered points, with now and then a tombstone or garbage.
func (s *source) send(count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		n := s.sent.Add(1)
		value := fmt.Appendf(nil, `{"type":"Feature","geometry":{"type":"Point","coordinates":[%v,%v]},"properties":{"n":%d}}`,
			s.random.Float64()*360-180, s.random.Float64()*180-90, n)
		switch n % 200 {
		case 50:
			value = nil
		case 150:
			value = []byte(garbage)
		}
		records[i] = &kgo.Record{Key: strconv.AppendInt(nil, n, 10), Value: value}
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := s.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		s.t.Errorf("producing: %v", err)
	}
}

// flow sends about that many records a second until it is stopped.
func (s *source) flow(rate int) (stop func()) {
	var stopped atomic.Bool
	var sending sync.WaitGroup
	sending.Go(func() {
		for tick := time.Tick(time.Second / 10); !stopped.Load(); <-tick {
			s.send(rate / 10)
		}
	})
	stop = func() {
		stopped.Store(true)
		sending.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// read returns all that was sent, as an ordinary consumer finds it.
func (s *source) read() (records []*kgo.Record) {
	consumer := must(kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.ConsumeTopics(s.topic)))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	defer cancel()
	for int64(len(records)) < s.sent.Load() {
		records = append(records, consumer.PollFetches(ctx).Records()...)
		check(s.t, ctx.Err())
	}
	return records
}
