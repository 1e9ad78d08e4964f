// Package webhook tells a chat channel, or any other receiver, when a job fails, stalls or ends.
// Of the replicas that have a webhook, the one that holds the outbox sends.
package webhook

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/store"
)

const (
	pollInterval = 5 * time.Second // covers a lost notice
	// A busy cluster has many events, and few that are announced.
	shortestLook = 100 * time.Millisecond
	// A receiver's request for a pause holds up the other messages for no longer.
	longestRest = time.Minute
)

// Sender delivers each message at least once, or gives it up.
type Sender struct {
	store    *store.Store
	settings Settings
	log      *slog.Logger
	signer   *standardwebhooks.Webhook
	client   *http.Client
	pauses   []time.Duration // after each failure of a message; the one after those is its last
}

// New returns a sender that will announce all that happens from now on, and what earlier ones have left.
func New(ctx context.Context, database *store.Store, settings Settings, log *slog.Logger) (*Sender, error) {
	key, err := settings.key()
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return nil, err
	}
	return &Sender{
		store: database, settings: settings, log: log, signer: signer,
		client: &http.Client{
			Transport: http.DefaultTransport.(*http.Transport).Clone(), Timeout: 15 * time.Second,
			// Following one would turn the POST into a GET, whose success means nothing.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		pauses: []time.Duration{
			2 * time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 8 * time.Hour, 12 * time.Hour,
		},
	}, database.SwitchWebhookOn(ctx)
}

// Run sends whenever it holds the outbox, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	defer s.client.CloseIdleConnections()
	for failing := false; ctx.Err() == nil; wake.Sleep(ctx, time.Second) {
		err := s.store.HoldOutbox(ctx, func(outbox *store.Outbox) error {
			failing = false
			return s.serve(ctx, outbox)
		})
		if ctx.Err() == nil && !failing {
			s.log.Warn("the webhook's outbox cannot be read; trying again", "error", err)
		}
		failing = true
	}
}

func (s *Sender) serve(ctx context.Context, outbox *store.Outbox) error {
	happened, unsubscribe := s.store.Subscribe(store.TopicEvents)
	defer unsubscribe()
	announced := slices.Collect(maps.Keys(verbs))
	for {
		more, err := outbox.Collect(ctx, announced, s.settings.bodyOf)
		if err != nil {
			return err
		}
		idle, err := s.sendNext(ctx, outbox)
		if err != nil {
			return err
		}
		if idle > 0 && !more {
			happened.Wait(ctx, min(idle, pollInterval))
			wake.Sleep(ctx, shortestLook)
		}
	}
}

// sendNext makes one try, or returns for how long none is due.
func (s *Sender) sendNext(ctx context.Context, outbox *store.Outbox) (idle time.Duration, err error) {
	delivery, err := outbox.Next(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return pollInterval, nil
	}
	if err != nil || delivery.DueIn > 0 {
		return delivery.DueIn, err
	}
	refused := s.post(ctx, delivery)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case refused == nil:
		return 0, outbox.Settle(ctx, delivery, store.Delivered, 0)
	case refused.final || delivery.Failures >= len(s.pauses):
		s.log.Error("the webhook has given up a message", "job", delivery.JobID, "tries", delivery.Failures+1, "error", refused.reason)
		err = outbox.Settle(ctx, delivery, store.Dropped, 0)
	default:
		pause := max(s.pauses[delivery.Failures], refused.retryAfter)
		s.log.Warn("the webhook will try a message again", "job", delivery.JobID, "after", pause, "error", refused.reason)
		err = outbox.Settle(ctx, delivery, store.Postponed, pause)
	}
	wake.Sleep(ctx, min(refused.retryAfter, longestRest)) // or the others would use up their tries on the same limit
	return 0, err
}
