package shapeloom

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/engine/job/pairs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/staging"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/broker"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// buildPartitions spreads a build's input over the user's brokers.
	buildPartitions = 6
	// maxBuildShuffle keeps a large build within a broker's open files.
	maxBuildShuffle = 512
)

// Build runs the whole pipeline once, on a topic of its own, and puts the index
// in place only when it is complete. Rejects are no error: see Result.Rejects.
func Build(ctx context.Context, options Options, source Source) (result Result, err error) {
	options, err = options.prepare("Build")
	if err != nil {
		return result, err
	}
	target, err := store.Open(ctx, options.Index)
	if err != nil {
		return result, err
	}
	if err := reachable(ctx, target); err != nil {
		return result, err
	}
	stage, err := staging.Begin(ctx, target, options.Overwrite)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, stage.Close()) }()
	built, err := (&pipeline{Options: options, job: history.Job{}, oneOff: true}).build(ctx, source, stage.Index, stage.Scratch)
	if err != nil {
		return result, err
	}
	return resultOf(&table.Snapshot{}, built), stage.Publish(ctx, built)
}

// MapReduce runs a job that is not spatial through the same shuffle and seal as
// Build, and returns the reduced pairs in the order of their keys. It needs
// Options.Mapper.
func MapReduce(ctx context.Context, options Options, source Source, reduce reducer.Func) (reduced []schemas.Pair, result Result, err error) {
	if options.Mapper == nil || reduce == nil {
		return nil, result, badOptions("MapReduce needs a Mapper and a reducer")
	}
	options, err = options.prepare("MapReduce")
	if err != nil {
		return nil, result, err
	}
	folder, err := os.MkdirTemp("", "shapeloom-")
	if err != nil {
		return nil, result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	p := &pipeline{Options: options, job: pairs.Job{Reduce: reduce}, oneOff: true}
	built, err := p.build(ctx, source, filepath.Join(folder, "pairs"), filepath.Join(folder, "scratch"))
	if err != nil {
		return nil, result, err
	}
	for _, segment := range built.Segments {
		reduced, err = pairs.Append(ctx, reduced, p.store, segment)
		if err != nil {
			return nil, result, err
		}
	}
	slices.SortFunc(reduced, func(a, b schemas.Pair) int { return bytes.Compare(a.Key, b.Key) })
	return reduced, resultOf(&table.Snapshot{}, built), nil
}

// build publishes source to a new topic and runs one plan over it.
func (p *pipeline) build(ctx context.Context, source Source, index, scratch string) (built *table.Snapshot, err error) {
	settings, layout, err := p.newSettings()
	if err != nil {
		return nil, err
	}
	partitions := int32(buildPartitions)
	if len(p.Brokers) == 0 {
		// One broker gains nothing from more, and rows that keep their order store smaller.
		partitions = 1
		var embedded *broker.Broker
		embedded, err = broker.Start(scratch)
		if err != nil {
			return nil, err
		}
		defer embedded.Close()
		defer func() { err = embedded.Explain(err) }()
		p.Brokers, p.Kafka = embedded.ClientConfig()
		p.kafka.FetchBytes = broker.FetchBytes
	}
	if err := p.connect(ctx, index); err != nil {
		return nil, err
	}
	defer p.client.Close()

	names := protocol.NamesOf(settings.ID)
	defer p.removeTopics(ctx, names)
	topic, err := p.client.Ensure(ctx, names.Source, partitions, map[string]string{
		"cleanup.policy": "delete", "max.message.bytes": "600000000", "retention.ms": "604800000", "retention.bytes": "-1",
	})
	if err != nil {
		return nil, err
	}
	sent, err := publish(ctx, producer.Options{
		Brokers: p.Brokers, Kafka: p.Kafka, Topic: topic.Name, Pack: true, Input: p.Input, Stdin: p.Stdin, Time: time.Now(),
		Progress: func(done, total int64) { p.Progress("read", done, total) },
	}, source)
	if err != nil {
		return nil, err
	}
	held, err := p.client.Offsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	until := map[int32]schemas.Offset{}
	for partition, r := range held {
		until[int32(partition)] = r.End
	}

	settings.Topic, settings.TopicID, settings.Built = topic.Name, topic.ID, true
	head, err := p.create(ctx, settings, layout, make([]manifest.Progress, topic.Partitions))
	if err != nil {
		return nil, err
	}
	// With a partition for each cell, a reducer holds only one at a time.
	p.ShufflePartitions = int32(min(int64(max(DefaultShufflePartitions, len(layout.Cells)))+3*sent.Bytes/settings.CellSize, maxBuildShuffle, broker.MaxPartitions()))
	p.Roles = Committer | Partitioner | Reducer
	return p.play(ctx, head, until, reaches(until))
}

// removeTopics runs after an interrupt too.
func (p *pipeline) removeTopics(ctx context.Context, names protocol.Names) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err := p.client.Remove(ctx, []string{names.Source, names.Shuffle, names.Control}, names.Groups())
	if err != nil {
		p.Log.Warn("the build's topics are left behind", "cause", err)
	}
}
