package server

import (
	"context"
	"time"

	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/store"
)

// settleRestore returns when the nodes have said what they run, or have had their time, and the jobs in doubt are cancelled.
// A node that has been heard has also been told to end what the database does not know.
func settleRestore(ctx context.Context, config Config, database *store.Store) {
	config.Log.Warn("the database was restored: tokens that were revoked since its back-up work again; no job starts until the nodes have been heard")
	deadline := time.Now().Add(config.NodeTimeout)
	for wake.Sleep(ctx, 100*time.Millisecond) {
		awaited, err := database.AwaitedAfterRestore(ctx)
		if store.Unavailable(err) {
			deadline = time.Now().Add(config.NodeTimeout) // no node can be heard meanwhile
			continue
		}
		if err == nil && len(awaited) > 0 && time.Now().Before(deadline) {
			continue
		}
		if err == nil {
			err = database.SettleRestore(ctx)
		}
		if err == nil {
			config.Log.Info("the restore is settled", "unheard_nodes", words.List(awaited))
			return
		}
		config.Log.Warn("settling the restore; trying again", "error", err)
		wake.Sleep(ctx, time.Second)
	}
}
