package committer

import (
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// An event is something that the machine hears.
type event interface{ event() }

type (
	// woke says that the machine's alarm has come.
	woke struct{}
	// reported brings a worker's report.
	reported struct{ protocol.Report }
	// overruled says that another committer's order has followed ours.
	overruled struct{}
	// throttled stands in for woke while a quota holds the reports back.
	throttled struct{}
	// committed answers commit.
	committed struct{ head *table.Snapshot }
	// faulted answers any action that failed.
	faulted struct{ err error }
)

func (woke) event()      {}
func (surveyed) event()  {}
func (reported) event()  {}
func (overruled) event() {}
func (throttled) event() {}
func (committed) event() {}
func (faulted) event()   {}

// An action is something that the machine asks for.
type action interface{ action() }

type (
	// survey asks for a surveyed.
	survey struct{}
	// announce sends an order.
	announce struct{ order *protocol.Order }
	// commit asks for the version after base, if it is absent.
	commit struct {
		base   *table.Snapshot
		change table.Change
		// shuffled is where the plan's records end in each shuffle partition.
		shuffled map[int32]schemas.Offset
		warnings []warning
	}
	// warn says that a plan or a survey failed, and that another will follow.
	warn struct {
		err error
		// abandoned is the id of a plan that will never be committed, or empty.
		abandoned string
		// final says that no plan will try the same work again.
		final bool
	}
	// stop ends the committer.
	stop struct{ err error }
)

func (survey) action()   {}
func (announce) action() {}
func (commit) action()   {}
func (warn) action()     {}
func (stop) action()     {}
