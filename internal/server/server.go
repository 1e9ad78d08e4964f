// Package server puts one replica together: the database, the API, the agents' hub,
// the worker and the webhook.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api"
	"github.com/rankyard/rankyard/api/hub"
	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/internal/serverdir"
	"github.com/rankyard/rankyard/migrations"
	"github.com/rankyard/rankyard/store"
	"github.com/rankyard/rankyard/worker"
	"github.com/rankyard/rankyard/worker/retention"
	"github.com/rankyard/rankyard/worker/webhook"
)

// MinNodeTimeout leaves room for a ping or two to be late.
const MinNodeTimeout = 3 * wire.PingInterval

// Config is what a server is started with.
type Config struct {
	Listener    net.Listener
	DatabaseURL string // empty for a private Postgres in Dir
	Dir         string
	NodeTimeout time.Duration
	Storage     string // where jobs keep checkpoints by default; empty for the nodes' own disks
	Encrypt     bool   // new jobs' traffic between runners
	Webhook     webhook.Settings
	Retention   retention.Policy
	Log         *slog.Logger
	// FirstToken, if set, is given a new user token when the database has none.
	FirstToken func(url, secret string)
}

// Run serves until ctx ends, and closes the listener.
func Run(ctx context.Context, config Config) error {
	defer config.Listener.Close()
	if config.DatabaseURL != "" {
		return serve(ctx, config)
	}
	release, err := pidlock.Acquire(ctx, config.Dir, 2*time.Second)
	if err != nil {
		return err
	}
	defer release()
	dir, began := serverdir.Dir(config.Dir), time.Now()
	postgres, err := dir.Postgres()
	if err != nil {
		return err
	}
	if err := postgres.Start(ctx); err != nil {
		return err
	}
	keeping, stopKeeping := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { postgres.KeepRunning(keeping, config.Log) })
	if config.DatabaseURL, err = postgres.URL(); err == nil {
		err = dir.Announce(serverdir.Running{PID: os.Getpid(), URL: urlOf(config.Listener), DatabaseURL: config.DatabaseURL, StartedAt: began})
	}
	if err == nil {
		err = serve(ctx, config)
	}
	stopKeeping()
	keeper.Wait()
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(err, postgres.Stop(stopping))
}

func serve(ctx context.Context, config Config) error {
	database, err := store.Open(ctx, config.DatabaseURL)
	if err != nil {
		return err
	}
	defer database.Close()
	doubted, err := database.NoticeRestore(ctx)
	if err != nil {
		return err
	}
	if err := issueFirstToken(ctx, config, database); err != nil {
		return err
	}
	metrics := prometheus.NewRegistry()
	agents := hub.New(database, metrics, config.Log)
	router, err := api.New(api.Config{Store: database, Hub: agents, Metrics: metrics, Log: config.Log, Storage: config.Storage, Encrypt: config.Encrypt})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop(nil)
	server := &http.Server{
		Handler: router, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, // ends streams and websockets too
		ErrorLog:    slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	if config.Webhook.URL != "" {
		sender, err := webhook.New(ctx, database, config.Webhook, config.Log) // before this replica can end a job
		if err != nil {
			return err
		}
		background.Go(func() { sender.Run(ctx) })
	}
	background.Go(func() { agents.Run(ctx) })
	background.Go(func() {
		if doubted {
			settleRestore(ctx, config, database)
		}
		worker.Worker{Store: database, NodeTimeout: config.NodeTimeout, Log: config.Log}.Run(ctx)
	})
	background.Go(func() { config.Retention.Run(ctx, database, config.Log) })
	background.Go(func() { stop(database.AwaitNewerSchema(ctx)) })
	background.Go(func() {
		<-ctx.Done()
		deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(deadline) != nil {
			_ = server.Close()
		}
	})
	config.Log.Info("serving", "url", urlOf(config.Listener))
	if err := server.Serve(config.Listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	if newer, outrun := errors.AsType[migrations.Newer](context.Cause(ctx)); outrun {
		return newer
	}
	return nil
}

func issueFirstToken(ctx context.Context, config Config, database *store.Store) error {
	if config.FirstToken == nil {
		return nil
	}
	if users, err := database.Tokens(ctx, store.UserToken, "", 1); err != nil || len(users) > 0 {
		return err
	}
	fresh := secret.New()
	_, err := database.CreateToken(ctx, "admin", store.UserToken, fresh)
	if errors.Is(err, store.ErrConflict) {
		return nil // another replica was quicker
	}
	if err == nil {
		config.FirstToken(urlOf(config.Listener), fresh)
	}
	return err
}

// urlOf returns where this machine, at least, reaches the listener.
func urlOf(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
