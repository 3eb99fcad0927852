// Command fleet shows the whole Kafka pipeline with only Go. Simulated vehicles
// publish plain JSON, shapeloom keeps an index of it, and a reader queries that.
//
//	go run ./examples/fleet
//	go run ./examples/fleet --brokers 127.0.0.1:9092 --duration 1m
//
// Each run makes an index in a new folder, and leaves it for you to query.
package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/schemas"
)

type demo struct {
	brokers       []string
	topic, parent string
	fleet         []*vehicle
	// tick is the real time that a second of driving takes.
	tick time.Duration
	out  io.Writer
}

func main() {
	d := demo{tick: time.Second, out: os.Stdout}
	pflag.StringSliceVar(&d.brokers, "brokers", nil, "Kafka's addresses (default: a broker in this process)")
	pflag.StringVar(&d.topic, "topic", "fleet", "the topic, which is created if it is absent")
	pflag.StringVar(&d.parent, "in", ".", "the folder in which to make the index")
	vehicles := pflag.Uint16("vehicles", 1000, "how many vehicles; each sends a ping a second")
	seed := pflag.Uint64("seed", 1, "seed of their tracks")
	duration := pflag.Duration("duration", 0, "how long to run (default: until Ctrl-C)")
	pflag.Parse()
	d.fleet = newFleet(int(*vehicles), *seed)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if *duration > 0 {
		time.AfterFunc(*duration, stop)
	}
	if err := d.run(ctx); err != nil {
		log.Fatal(err)
	}
}

// run publishes, indexes and queries side by side until ctx ends.
func (d *demo) run(ctx context.Context) error {
	options := shapeloom.Options{
		Brokers: d.brokers, Topic: d.topic, Format: schemas.Format{Name: "json"}, Interval: d.tick, Retention: time.Minute,
	}
	if len(d.brokers) == 0 {
		// This broker opens no port, and keeps its topics in memory. It applies retention every 10 s.
		network := new(kfake.VirtualNetwork)
		broker, err := kfake.NewCluster(kfake.Ports(9092), kfake.ListenFn(network.Listen),
			kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": "10000"}))
		if err != nil {
			return err
		}
		defer broker.Close()
		options.Brokers, options.Kafka = broker.ListenAddrs(), []kgo.Opt{kgo.Dialer(network.DialContext)}
	}
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(options.Brokers...)}, options.Kafka...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	bounded := map[string]*string{"retention.bytes": new("16000000"), "segment.bytes": new("4000000")}
	_, err = kadm.NewClient(client).CreateTopic(ctx, 4, -1, bounded, d.topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating topic %s: %w", d.topic, err)
	}
	options.Index, err = os.MkdirTemp(d.parent, "fleet-*.index")
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "%d vehicles are on the road. Ctrl-C stops them. Meanwhile, try:\n\n", len(d.fleet))
	fmt.Fprintf(d.out, "  go run ./cmd/shapeloom query %s --nearest %v,%v -k 5 --since 10s --format csv\n\n", options.Index, depotLon, depotLat)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return d.publish(running, client) })
	group.Go(func() error {
		_, err := shapeloom.Run(running, options)
		return err
	})
	group.Go(func() error { return d.watch(running, options.Index) })
	err = group.Wait()
	if ctx.Err() == nil {
		return err
	}
	fmt.Fprintf(d.out, "\nThe index stays in %s.\n", options.Index)
	if len(d.brokers) > 0 {
		fmt.Fprintf(d.out, "'shapeloom remove' deletes the topics and groups that it made in Kafka.\n")
	}
	return nil
}

// publish sends each vehicle's pings as any Kafka producer would.
func (d *demo) publish(ctx context.Context, client *kgo.Client) error {
	return d.everyTick(ctx, func() error {
		var records []*kgo.Record
		for _, v := range d.fleet {
			v.drive()
			value, err := json.Marshal(v.ping(time.Now()))
			if err != nil {
				return err
			}
			records = append(records, &kgo.Record{Topic: d.topic, Key: []byte(v.id), Value: value})
		}
		return client.ProduceSync(ctx, records...).FirstErr()
	})
}

// watch queries the index as any other process could. It needs no Kafka.
func (d *demo) watch(ctx context.Context, folder string) error {
	return d.everyTick(ctx, func() error {
		pings, err := index.Open(ctx, folder)
		if errors.Is(err, index.ErrNoIndex) {
			return nil // Run is about to create it
		}
		if err != nil {
			return err
		}
		defer pings.Close()
		rows, err := pings.Count(ctx, index.Query{})
		if err != nil {
			return err
		}
		nearest := index.Query{Nearest: &index.Point{X: depotLon, Y: depotLat}, Since: time.Now().Add(-5 * time.Second), Limit: 1}
		for row, err := range pings.Rows(ctx, nearest) {
			if err != nil {
				return err
			}
			fmt.Fprintf(d.out, "version %d has %d rows; nearest the depot in the last 5 s: %s, %.0f m away, %s\n",
				pings.Version(), rows, row.Attribute("id"), row.Distance, row.Attribute("status"))
		}
		return nil
	})
}

// everyTick calls do until it fails or ctx ends.
func (d *demo) everyTick(ctx context.Context, do func() error) error {
	ticks := time.Tick(d.tick)
	for {
		if err := do(); err != nil {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}
