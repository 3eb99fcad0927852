package committer

import (
	"context"
	"errors"
	"fmt"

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
	if s.source, err = lookUp(ctx, client, head.Settings.Topic); err != nil || s.source.ID != head.Settings.TopicID {
		return s, err
	}
	epochs := map[int32]int32{}
	for p, progress := range head.State.Sources {
		if progress.Epoch != nil {
			epochs[int32(p)] = progress.Epoch.Leader
		}
	}
	if s.held, err = client.Offsets(ctx, s.source); err == nil {
		s.epochEnds, err = client.EpochEnds(ctx, s.source.Name, epochs)
	}
	// Offsets are listed by name, so a log that looks truncated may be a new topic's.
	if err == nil && s.checkSource() != nil {
		s.source, err = lookUp(ctx, client, head.Settings.Topic)
	}
	return s, err
}

func lookUp(ctx context.Context, client *kafka.Client, name string) (protocol.Topic, error) {
	topic, err := client.Topic(ctx, name)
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
	// replay is the oldest request that is open, if any.
	replay *Replay
}

// checkSource makes sure that the topic still has the history that was indexed.
func (s *surveyed) checkSource() error {
	if err := s.source.Check(&s.head.Settings); err != nil {
		return err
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
			return fmt.Errorf("partition %d of topic %s was truncated to offset %d, but the index has read it up to %d: "+
				"the index is intact; keep it, and follow the topic with a new one", p, s.source.Name, end, progress.End)
		}
	}
	return nil
}
