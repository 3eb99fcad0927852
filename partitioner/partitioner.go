// Package partitioner reads splits of the source, runs a Mapper over their
// records, and sends what it emits to the shuffle.
//
// It owns the Mapper API and the stock Mappers. It knows nothing of segments or
// versions, and it keeps nothing from one attempt to the next.
package partitioner

import (
	"context"
	"fmt"
	"runtime"

	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
)

// Options are what a partitioner needs beside the plan.
type Options struct {
	// Job keys what the Mapper emits.
	Job job.Job
	// Mapper makes the Mapper of each attempt. Nil means BestOverlap.
	Mapper func() Mapper
	// Registry is the Schema Registry's URL with its credentials, which plans never carry.
	Registry string
}

// Worker returns the role. Programs run it through package shapeloom.
func Worker(env *role.Env, options Options) role.Worker {
	slots := runtime.GOMAXPROCS(0)
	if len(env.Kafka.Brokers) > 0 {
		slots++ // to fill the waits for Kafka
	}
	return role.Worker{
		Role: "partitioner", Group: env.Names().Partitioners, Topic: env.Settings.Topic,
		Handles:     func(p protocol.Phase) bool { return p == protocol.Sampling || p == protocol.Mapping },
		Concurrency: slots,
		Do: func(ctx context.Context, task *role.Task) (protocol.Report, error) {
			if task.Phase == protocol.Sampling {
				return sample(ctx, task, options)
			}
			return attempt(ctx, task, options, int(env.Memory)/slots)
		},
	}
}

// Check refuses to run the stock Mapper for an index that a custom one makes.
func (o Options) Check(settings manifest.Settings) error {
	if o.Mapper == nil && settings.Mapper != "" {
		return fault.Permanentf("the index is made by the Mapper %s: run its partitioners and replays from that program", settings.Mapper)
	}
	return nil
}

// MapperName returns the custom Mapper's Go type, or "" for the stock one.
func (o Options) MapperName() string {
	if o.Mapper == nil {
		return ""
	}
	return nameOf(o.Mapper())
}

func nameOf(m Mapper) string { return fmt.Sprintf("%T", m) }

// registry returns the plan's Schema Registry, with our credentials if they are for that one.
func (o Options) registry(settings *manifest.Settings) string {
	if urls, _, _ := registry.CutCredentials(o.Registry); urls == settings.Registry {
		return o.Registry
	}
	return settings.Registry
}

// attempt maps one split.
func attempt(ctx context.Context, task *role.Task, options Options, budget int) (protocol.Report, error) {
	split := task.Splits[task.Index]
	out := newShuffler(ctx, task, budget)
	mapped, err := runMapper(ctx, task, options, task.Source.Reader(task.Plan.Source, split.Partition).Read(ctx, split.Range), out)
	if err == nil {
		err = out.finish(mapped)
	}
	return protocol.Report{Mapped: mapped}, err
}
