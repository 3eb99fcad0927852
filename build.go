package shapeloom

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/committer"
	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/engine/job/pairs"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/staging"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/local"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
	"github.com/shapeloom/shapeloom/schemas"
)

// Build runs the whole pipeline once, in this process or through Options.Brokers, and puts
// the index in place only when it is complete. Rejects are no error: see Result.Rejects.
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

// build runs one plan over source, into a new index in a local folder.
func (p *pipeline) build(ctx context.Context, source Source, index, scratch string) (*table.Snapshot, error) {
	settings, layout, err := p.newSettings()
	if err != nil {
		return nil, err
	}
	settings.Built = true
	if len(p.Brokers) > 0 {
		return p.buildOnKafka(ctx, source, index, settings, layout)
	}
	p.store, err = store.Open(ctx, index)
	if err != nil {
		return nil, err
	}
	return p.buildLocally(ctx, source, scratch, settings, layout)
}

func (p *pipeline) buildLocally(
	ctx context.Context, source Source, folder string, settings manifest.Settings, layout manifest.Layout,
) (built *table.Snapshot, err error) {
	scratch := local.NewScratch(folder, p.Memory/4)
	defer func() { err = errors.Join(err, scratch.Close()) }()
	records := local.NewSource(scratch, time.Now())
	defer records.Release()
	_, err = source.publish(ctx, producer.Into(input.Output{Sink: records, Deferred: records, RecordBytes: local.RecordBytes}, p.reading()))
	if err != nil {
		return nil, err
	}
	end, size := records.Size()
	// Rows that stay in memory are not read again. But reducers need room for whole cells of those that do not.
	switch {
	case size <= p.Memory*8/7:
		scratch.SetBudget(p.Memory * 2 / 3)
	case size > p.Memory*7/4:
		scratch.SetBudget(p.Memory / 32)
	}
	settings.Topic, settings.TopicID = "input", protocol.NoTopicID
	head, err := p.create(ctx, settings, layout, make([]manifest.Progress, 1))
	if err != nil {
		return nil, err
	}
	until := map[int32]schemas.Offset{0: end}
	p.ShufflePartitions = shufflePartitions(size, settings, layout)
	env, options := p.environment(head, until, reaches(until))
	options.FailFast = p.Mapper == nil
	return committer.RunLocal(ctx, env, head, role.Local{
		Workers: []role.Worker{partitioner.Worker(p.mapping(env), p.partitioner()), reducer.Worker(p.reducing(env), p.job)},
		Source:  records, Shuffle: local.NewShuffle(scratch),
	}, options)
}

// shufflePartitions gives each cell of an input of that size its own, so that a reducer holds only one at a time.
func shufflePartitions(size int64, settings manifest.Settings, layout manifest.Layout) int32 {
	return int32(min(int64(max(DefaultShufflePartitions, len(layout.Cells)))+3*size/settings.CellSize, 1<<20))
}

func (p *pipeline) reading() producer.Options {
	return producer.Options{Input: p.Input, Stdin: p.Stdin, Progress: func(done, total int64) { p.Progress("read", done, total) }}
}

const (
	// buildPartitions spreads a build's input over the user's brokers.
	buildPartitions = 6
	// maxBuildShuffle keeps a large build within a broker's open files.
	maxBuildShuffle = 512
)

// buildOnKafka publishes source to a topic of its own, and removes that afterwards.
func (p *pipeline) buildOnKafka(
	ctx context.Context, source Source, index string, settings manifest.Settings, layout manifest.Layout,
) (*table.Snapshot, error) {
	if err := p.connect(ctx, index); err != nil {
		return nil, err
	}
	defer p.client.Close()
	names := protocol.NamesOf(settings.ID)
	defer p.removeTopics(ctx, names)
	topic, err := p.client.Ensure(ctx, names.Source, buildPartitions, map[string]string{
		"cleanup.policy": "delete", "max.message.bytes": "600000000", "retention.ms": "604800000", "retention.bytes": "-1",
	})
	if err != nil {
		return nil, err
	}
	options := p.reading()
	options.Brokers, options.Kafka, options.Topic, options.Pack, options.Time = p.Brokers, p.Kafka, topic.Name, true, time.Now()
	publisher, err := producer.New(ctx, options)
	if err != nil {
		return nil, err
	}
	sent, err := source.publish(ctx, publisher)
	if err != nil {
		return nil, err
	}
	settings.Topic, settings.TopicID = topic.Name, topic.ID
	until, err := p.resolve(ctx, settings, schemas.Latest())
	if err != nil {
		return nil, err
	}
	head, err := p.create(ctx, settings, layout, make([]manifest.Progress, topic.Partitions))
	if err != nil {
		return nil, err
	}
	p.ShufflePartitions = min(shufflePartitions(sent.Bytes, settings, layout), maxBuildShuffle)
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
