// Package role is what the committer, the partitioner and the reducer have in
// common: a session with Kafka that starts over after a fault, and the workers'
// loop of taking orders and reporting. It knows nothing of what a task does.
package role

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Env is what every role runs in.
type Env struct {
	Store store.Store
	Kafka kafka.Config
	// Settings are the index's as of the start. A plan carries the current ones.
	Settings manifest.Settings
	Log      *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
	// Memory is this role's budget in bytes.
	Memory         int64
	SessionTimeout time.Duration
	// RetryTimeout is how long to retry during an outage; 0 is for ever.
	RetryTimeout time.Duration
	// Ready is told whether a role is in its group.
	Ready func(role string, ready bool)
}

// Names returns the index's topics and groups.
func (e *Env) Names() protocol.Names { return protocol.NamesOf(e.Settings.ID) }

// WithMemory returns a copy of e with that budget.
func (e Env) WithMemory(budget int64) *Env {
	e.Memory = budget
	return &e
}

// ErrChanged ends a session whose topics were recreated or have grown.
var ErrChanged = errors.New("a topic has changed")

// Session is one period of membership in a role's group, with fresh clients.
type Session struct {
	*Env
	Client *kafka.Client
	Member *kafka.Member
	// Messages has the control topic from its oldest message on.
	Messages <-chan []control.Message

	// The topic whose partitions the group shares, and the control topic.
	shared, control protocol.Topic
	role            string
	// warned is when a message of another release was last logged.
	warned time.Time
}

// Membership says which group a role joins.
type Membership struct {
	Role, Group, Topic string
	// Prepare, if set, runs before each session.
	Prepare func(context.Context, *kafka.Client) error
}

// Serve runs sessions, one after another, until one returns nil or fails for
// good. Starting over with new clients is the one cure for every fault of Kafka's.
func (e *Env) Serve(ctx context.Context, m Membership, run func(context.Context, *Session) error) error {
	const healthy = 20 * time.Second // longer than any operation retries
	const creation = 5 * time.Second // longer than a committer takes to create the topics
	var started bool
	for {
		var lasted bool
		var warned time.Time
		since := time.Now()
		err := fault.Retry(ctx, e.RetryTimeout, func() error {
			var began time.Time
			err := e.session(ctx, m, func(ctx context.Context, s *Session) error {
				started, began = true, time.Now() // not before, since a broker that hangs makes a slow start
				return run(ctx, s)
			})
			if started && errors.Is(err, kafka.ErrNoTopic) {
				// A topic that we may not create again may be missing only for a moment, so this is not permanent.
				err = errors.New(err.Error())
			}
			if err == nil || ctx.Err() != nil || fault.IsPermanent(err) {
				return err
			}
			expected := errors.Is(err, ErrChanged) || errors.Is(err, kafka.ErrNoTopic) && time.Since(since) < creation
			if !expected && time.Since(warned) > healthy {
				e.Log.Warn("starting over", "role", m.Role, "cause", err)
				warned = time.Now()
			}
			lasted = !began.IsZero() && time.Since(began) > healthy
			if lasted {
				return nil // so that the backoff and its timeout start anew
			}
			return err
		})
		if err != nil || !lasted {
			return err
		}
	}
}

func (e *Env) session(ctx context.Context, m Membership, run func(context.Context, *Session) error) (err error) {
	s := &Session{Env: e, role: m.Role}
	s.Client, err = e.Kafka.Connect(m.Role)
	if err != nil {
		return err
	}
	defer s.Client.Close()
	if m.Prepare != nil {
		if err := m.Prepare(ctx, s.Client); err != nil {
			return err
		}
	}
	s.control, err = s.Client.Topic(ctx, e.Names().Control)
	if err != nil {
		return fmt.Errorf("waiting for a committer: %w", err)
	}
	s.shared, err = s.Client.Topic(ctx, m.Topic)
	if err != nil {
		return err
	}
	// A member dials at once, so it must start from brokers that answer.
	live := e.Kafka
	live.Brokers = s.Client.Brokers()
	s.Member, err = live.Join(m.Role+"-group", m.Group, m.Topic, e.SessionTimeout)
	if err != nil {
		return err
	}
	defer s.Member.Close()
	defer e.Ready(m.Role, false)

	messages := make(chan []control.Message)
	s.Messages = messages
	running, stop := context.WithCancel(ctx)
	defer stop()
	background, running := errgroup.WithContext(running)
	background.Go(func() error { return s.Member.Watch(running) })
	// The member's connection is free, so the long polls hold up no other fetch.
	background.Go(func() error { return control.Follow(running, s.Member.Client, s.control, messages, s.warnForeign) })
	err = run(running, s)
	interrupted := running.Err() != nil
	stop()
	if cause := background.Wait(); interrupted && err != nil {
		return cause
	}
	return err
}

func (s *Session) warnForeign(version int) {
	if time.Since(s.warned) > time.Minute {
		s.warned = time.Now()
		s.Log.Warn("standing aside from the plans of another release: a plan needs a committer, a partitioner and a reducer of one release, so finish the upgrade",
			"role", s.role, "protocol", protocol.Version, "theirs", version)
	}
}

// Assigned returns the partitions that the group has assigned to this session.
func (s *Session) Assigned() map[int32]bool {
	assigned, joined := s.Member.Assigned()
	s.Ready(s.role, joined)
	return assigned
}

// Send writes to the control topic, and returns the offsets that the message spans.
func (s *Session) Send(ctx context.Context, m control.Message) (schemas.Range, error) {
	m.Throttled = s.Client.Throttled()
	// Not through s.Client, where it would queue behind the shuffle's rows.
	return control.Send(ctx, s.Member.Client, s.control.Name, m)
}

// Confirm fails if a topic is no longer as the session first saw it, since its
// clients would go on with the old one.
func (s *Session) Confirm(ctx context.Context, seen protocol.Topic) error {
	now, err := s.Client.Topic(ctx, seen.Name)
	if err == nil && now != seen {
		return ErrChanged
	}
	return err
}
