package protocol

import (
	"fmt"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

// Version is that of the control messages and of the shuffle's rows. Raise it in any
// release that changes either: processes work only with those of their own version.
// Version 1 wrote no number.
const Version = 2

// Names are the topics and consumer groups of one index.
type Names struct {
	// Prefix starts every name, whatever the Version.
	Prefix string
	// Source is used only by a build, which has no topic of the user's.
	Source, Control, Shuffle string
	// Committers of all versions elect one leader. The workers of each version have
	// groups of their own, so that those of another hold none of their partitions.
	Committers, Partitioners, Reducers string
	// Lag is a group without members, whose offsets show how far the index has read.
	Lag string
}

// NamesOf returns the names for the index with that id.
func NamesOf(id string) Names {
	p, v := "shapeloom-"+id+"-", fmt.Sprintf("-v%d", Version)
	return Names{
		Prefix: p, Source: p + "source", Control: p + "control", Shuffle: p + "shuffle",
		Committers: p + "committers", Partitioners: p + "partitioners" + v, Reducers: p + "reducers" + v, Lag: p + "partitioners",
	}
}

// Groups returns all the groups of this Version.
func (n Names) Groups() []string { return []string{n.Committers, n.Partitioners, n.Reducers, n.Lag} }

// NoTopicID is the id of every topic on a cluster that has none, such as Kafka before 2.8.
const NoTopicID = "AAAAAAAAAAAAAAAAAAAAAA"

// MayHaveID reports whether the topic could be the one that had that id, which is
// unknown if the cluster had no ids then or has none now.
func (t Topic) MayHaveID(id string) bool { return t.ID == id || t.ID == NoTopicID || id == NoTopicID }

// Check makes sure that the topic is the one that the index is bound to, as far as ids tell.
func (t Topic) Check(s *manifest.Settings) error {
	if t.MayHaveID(s.TopicID) {
		return nil
	}
	return fmt.Errorf("topic %s was deleted and created again (its id is %s, and was %s), so its offsets mean other records: "+
		"the index is intact; keep it, and follow the topic with a new one", t.Name, t.ID, s.TopicID)
}
