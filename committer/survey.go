package committer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Check makes sure that an index's topic still has the history that was indexed.
// A committer does so before each plan.
func Check(ctx context.Context, client *kafka.Client, head *table.Snapshot) error {
	s, err := surveySource(ctx, client, head)
	if err != nil {
		return err
	}
	return s.checkSource()
}

func surveySource(ctx context.Context, client *kafka.Client, head *table.Snapshot) (s surveyed, err error) {
	s.head = head
	s.source, err = lookUp(ctx, client, head.Settings.Topic)
	if err != nil || !s.source.MayHaveID(head.Settings.TopicID) {
		return s, err
	}
	s.held, err = client.Offsets(ctx, s.source)
	if err != nil {
		return s, err
	}
	epochs := map[int32]int32{}
	for p, progress := range head.State.Sources {
		if progress.Epoch != nil {
			epochs[int32(p)] = progress.Epoch.Leader
		}
	}
	s.epochEnds = client.EpochEnds(ctx, s.source.Name, epochs)
	s.replaced, err = s.findReplaced(ctx, client)
	// Offsets are listed by name, so a log that looks truncated may be a new topic's.
	if err == nil && s.checkSource() != nil {
		s.source, err = lookUp(ctx, client, head.Settings.Topic)
	}
	return s, err
}

// findReplaced reads the last indexed record of a partition again, where the topic's id and
// the leader epoch cannot vouch for it.
func (s *surveyed) findReplaced(ctx context.Context, client *kafka.Client) ([]bool, error) {
	sources := s.head.State.Sources
	replaced := make([]bool, len(sources))
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(4)
	for p, progress := range sources[:min(len(sources), len(s.held))] {
		_, hasEpoch := s.epochEnds[int32(p)]
		if s.identified() && hasEpoch {
			continue
		}
		checks.Go(func() (err error) {
			replaced[p], err = client.Replaced(ctx, s.source, int32(p), s.held[p], progress.Last)
			return err
		})
	}
	return replaced, checks.Wait()
}

func lookUp(ctx context.Context, client *kafka.Client, name string) (protocol.Topic, error) {
	topic, err := client.AwaitTopic(ctx, name)
	if errors.Is(err, kafka.ErrNoTopic) {
		err = fault.Permanentf("topic %s, which the index follows, was deleted: the index is intact, but cannot go on", name)
	}
	return topic, err
}

// surveyed answers survey: the index and its topics as they are now.
type surveyed struct {
	head            *table.Snapshot
	source, shuffle protocol.Topic
	// held is each source partition's oldest offset and last stable offset.
	held []schemas.Range
	// epochEnds is where each partition's log leaves the epoch last indexed.
	epochEnds map[int32]schemas.Offset
	// replaced marks the partitions that hold another record in place of the last one indexed.
	replaced []bool
	// room is how many more bytes the store can take.
	room int64
	// orphans says that files of an unknown plan wait for the next version.
	orphans bool
	// oneOff is Policy.OneOff.
	oneOff bool
	// replay is the oldest request that is open, if any.
	replay *Replay
}

// checkSource makes sure that the topic still has the history that was indexed.
func (s *surveyed) checkSource() error {
	if err := s.source.Check(&s.head.Settings); err != nil {
		return err
	}
	if p := slices.Index(s.replaced, true); p >= 0 {
		return s.diverged("partition %d of topic %s was truncated, and holds another record at offset %d than was indexed", p, s.source.Name, s.head.State.Sources[p].Last.End-1)
	}
	for p, progress := range s.head.State.Sources {
		if p >= len(s.held) {
			break // the broker that answered has yet to hear of it
		}
		end := s.held[p].End
		if epochEnd, ok := s.epochEnds[int32(p)]; ok && epochEnd < progress.Epoch.End {
			end = epochEnd
		}
		if end < progress.End {
			return s.diverged("partition %d of topic %s was truncated to offset %d, but the index has read it up to %d", p, s.source.Name, end, progress.End)
		}
	}
	return nil
}

// identified reports whether its id shows the source to be the topic that was indexed.
func (s *surveyed) identified() bool {
	return s.source.ID == s.head.Settings.TopicID && s.source.ID != protocol.NoTopicID
}

func (s *surveyed) diverged(format string, args ...any) error {
	cause := fmt.Sprintf(format, args...)
	if !s.identified() {
		cause += " (or the topic was deleted and created again)"
	}
	return fmt.Errorf("%s: the index is intact; keep it, and follow the topic with a new one", cause)
}
