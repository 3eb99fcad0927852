package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/bench/dataset"
)

const (
	topic      = "shapes"
	partitions = 4
)

// kafka is an Apache Kafka with one empty topic, and a client that produces to it.
type kafka struct {
	*kgo.Client
	address string
}

// withKafka starts a broker on loopback for as long as use runs.
func (b *bench) withKafka(ctx context.Context, use func(kafka) error) error {
	ports, err := freePorts(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	broker := command(ctx, "scripts/kafka", ports[0], "--controllers", ports[1])
	broker.Env = append(os.Environ(), "TMPDIR="+b.scratch, "KAFKA_HEAP=1g")
	exited := make(chan error, 1)
	go func() {
		_, err := output(broker)
		exited <- err
		stop()
	}()
	k := kafka{address: "127.0.0.1:" + ports[0]}
	// Like Java's and librdkafka's, this producer does not compress unless told to.
	k.Client, err = kgo.NewClient(kgo.SeedBrokers(k.address), kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(200_000))
	if err == nil {
		defer k.Close()
		err = k.createTopic(ctx, topic)
	}
	if err == nil {
		err = use(k)
	}
	died := ctx.Err() != nil
	stop()
	if failure := <-exited; died {
		return errors.Join(failure, err)
	}
	return err
}

func freePorts(ctx context.Context) (ports [2]string, err error) {
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (k kafka) createTopic(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for k.Ping(ctx) != nil && ctx.Err() == nil {
		time.Sleep(200 * time.Millisecond)
	}
	_, err := kadm.NewClient(k.Client).CreateTopic(ctx, partitions, 1, nil, topic)
	return err
}

// eachLine visits a file's lines, which visit may keep, until it returns false.
func eachLine(path string, visit func([]byte) bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		if !visit(bytes.Clone(lines.Bytes())) {
			break
		}
	}
	return lines.Err()
}

// backlog times a full topic's way to sorted GeoParquet.
func (b *bench) backlog(ctx context.Context, set dataset.Set) error {
	input, err := b.input(set, "geojsonl")
	if err != nil {
		return err
	}
	want, err := b.expected(ctx, set)
	if err != nil || b.prepare {
		return err
	}
	return b.withKafka(ctx, func(k kafka) error {
		records, acknowledged := 0, kgo.AbortingFirstErrPromise(k.Client)
		err := eachLine(input, func(line []byte) bool {
			records++
			k.Produce(ctx, kgo.SliceRecord(line), acknowledged.Promise())
			return ctx.Err() == nil
		})
		if err := errors.Join(err, k.Flush(ctx), acknowledged.Err()); err != nil {
			return err
		}
		contenders := []*contender{b.catchUp(ctx, k, set, topic)}
		if b.wants("spark") {
			contenders = append(contenders, b.peerCatchUp(ctx, k, set, topic, "spark"))
		}
		return b.backlogContest(ctx, k, set, topic, records, want, contenders)
	})
}

// catchUp is shapeloom indexing all that a topic holds.
func (b *bench) catchUp(ctx context.Context, k kafka, set dataset.Set, topic string, flags ...string) *contender {
	return b.writer(ctx, set, ours, func(out string) (result, error) {
		args := []string{"run", out, "--brokers", k.address, "--topic", topic, "--from", "earliest", "--until-caught-up"}
		return b.runOurs(ctx, append(args, flags...)...)
	})
}

func (b *bench) peerCatchUp(ctx context.Context, k kafka, set dataset.Set, topic, peer string) *contender {
	return b.writer(ctx, set, peer, func(out string) (result, error) {
		return b.ask(ctx, peer, job{Action: "backlog", Set: set, Input: topic, Output: out, Brokers: k.address})
	})
}

// backlogContest runs the contenders beside a consumer that does nothing.
func (b *bench) backlogContest(ctx context.Context, k kafka, set dataset.Set, topic string, records int, want string, contenders []*contender) error {
	idle := &contender{name: "just consuming", aside: true, run: func(bool) (result, error) { return k.consume(ctx, topic, records) }}
	// Nobody should pay for warming the broker up.
	if _, err := idle.run(false); err != nil {
		return err
	}
	b.contest(ctx, "backlog on Apache Kafka, "+set.ID, want, append(contenders, idle))
	fmt.Printf("\nshapeloom indexes %.0f records a second, %.0f%% of the rate of just consuming them.\n",
		float64(records)/contenders[0].seconds(), 100*idle.seconds()/contenders[0].seconds())
	return nil
}

// consume reads a topic and does nothing with it.
func (k kafka) consume(ctx context.Context, topic string, records int) (result, error) {
	start := time.Now()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(4<<20))
	if err != nil {
		return result{}, err
	}
	defer client.Close()
	read := 0
	for read < records {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return result{}, err
		}
		read += fetches.NumRecords()
	}
	return result{Seconds: time.Since(start).Seconds(), Answer: strconv.Itoa(read)}, nil
}
