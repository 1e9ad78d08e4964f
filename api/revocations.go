package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rankyard/rankyard/store"
)

// How soon an expiry, or a revocation whose notice was lost, ends what is open.
const lapsePollInterval = 2 * time.Second

// Revocations ends the streams, downloads and websockets of credentials that are no longer in force.
type Revocations struct {
	Store *store.Store

	mu   sync.Mutex // guards open
	open map[store.Hash]map[*context.CancelFunc]bool
}

// watch returns a context that ends with the credential, or when stop is called.
func (r *Revocations) watch(ctx context.Context, hash store.Hash) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[store.Hash]map[*context.CancelFunc]bool{}
	}
	if r.open[hash] == nil {
		r.open[hash] = map[*context.CancelFunc]bool{}
	}
	r.open[hash][&cancel] = true
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.open[hash], &cancel); len(r.open[hash]) == 0 {
			delete(r.open, hash)
		}
	}
}

// Run works until ctx ends.
func (r *Revocations) Run(ctx context.Context) {
	revoked, unsubscribe := r.Store.Subscribe(store.TopicRevocations)
	defer unsubscribe()
	for revoked.Wait(ctx, lapsePollInterval) {
		r.mu.Lock()
		hashes := slices.Collect(maps.Keys(r.open))
		r.mu.Unlock()
		if len(hashes) == 0 {
			continue
		}
		lapsed, _ := r.Store.Lapsed(ctx, hashes) // the worker reports that the database is away
		r.mu.Lock()
		for _, hash := range lapsed {
			for cancel := range r.open[hash] {
				(*cancel)()
			}
		}
		r.mu.Unlock()
	}
}
