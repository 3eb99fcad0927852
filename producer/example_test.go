package producer_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

// startKafka stands in for a cluster that has the topic.
func startKafka(topic string) (brokers []string, stop func()) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	return cluster.ListenAddrs(), cluster.Close
}

func ExampleProducer_Files() {
	brokers, stop := startKafka("stations")
	defer stop()
	ctx := context.Background()
	p, err := producer.New(ctx, producer.Options{
		Brokers: brokers,
		Topic:   "stations",
		Input:   producer.Input{Format: schemas.Format{X: "Ost", Y: "Nord"}},
		Stdin:   strings.NewReader("Name;Ost;Nord\nBern;7,4391;46,949\nChur;9,529;46,8531\n"),
	})
	if err != nil {
		log.Panic(err)
	}
	if err := p.Files(ctx, "-"); err != nil {
		log.Panic(err)
	}
	sent, err := p.Close(ctx)
	fmt.Println(sent.Records, "records", err)
	// Output: 2 records <nil>
}

func ExampleProducer_Shape() {
	brokers, stop := startKafka("buoys")
	defer stop()
	ctx := context.Background()
	p, err := producer.New(ctx, producer.Options{Brokers: brokers, Topic: "buoys", Pack: true})
	if err != nil {
		log.Panic(err)
	}
	for id := range int64(100) {
		buoy := schemas.Shape{
			Geometry:   schemas.Point(4.5, 52+float64(id)/100),
			Attributes: []schemas.Attribute{{Name: "id", Value: schemas.IntValue(id)}},
		}
		if err := p.Shape(ctx, &buoy); err != nil {
			log.Panic(err)
		}
	}
	// Packed shapes wait until their record is full, or until Close.
	sent, err := p.Close(ctx)
	fmt.Println(sent.Records, "record", err)
	// Output: 1 record <nil>
}

func ExampleProducer_Record() {
	brokers, stop := startKafka("ships")
	defer stop()
	ctx := context.Background()
	p, err := producer.New(ctx, producer.Options{Brokers: brokers, Topic: "ships"})
	if err != nil {
		log.Panic(err)
	}
	if err := p.Record(ctx, []byte("244660000"), []byte(`{"lon":4.48,"lat":51.9}`)); err != nil {
		log.Panic(err)
	}
	sent, err := p.Close(ctx)
	fmt.Printf("%+v %v\n", sent, err)
	// Output: {Records:1 Bytes:32} <nil>
}
