// Package server puts one replica together: the database, the API, the agents' hub,
// the worker and the webhook.
package server

import (
	"cmp"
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
	"github.com/rankyard/rankyard/api/gate"
	"github.com/rankyard/rankyard/api/hub"
	"github.com/rankyard/rankyard/internal/pidlock"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/internal/serverdir"
	"github.com/rankyard/rankyard/internal/trust"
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
	Retention   retention.Changes
	Log         *slog.Logger
	TLS         TLS
	Limits      gate.Limits // the zero value for the defaults
	// FirstToken, if set, is given a new admin's token when the database has none in force.
	FirstToken func(url, secret string, fingerprint trust.Fingerprint)
}

// With the URL, which may name 10,000 rows of a tensor.
const maxHeaderBytes = 256 << 10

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
		err = dir.Announce(serverdir.Running{PID: os.Getpid(), URL: config.url(), DatabaseURL: config.DatabaseURL, StartedAt: began})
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
	policy, err := retention.Change(ctx, database, config.Retention)
	if err != nil {
		return err
	}
	config.Log.Info("older data is removed", "keep", policy)
	tlsConfig, fingerprint, err := config.TLS.configure(ctx, database)
	if err != nil {
		return err
	}
	if err := issueFirstToken(ctx, config, database, fingerprint); err != nil {
		return err
	}
	metrics := prometheus.NewRegistry()
	agents := hub.New(database, metrics, config.Log)
	revocations, limits := &api.Revocations{Store: database}, cmp.Or(config.Limits, gate.Defaults)
	router, err := api.New(api.Config{
		Store: database, Hub: agents, Metrics: metrics, Log: config.Log, Storage: config.Storage, Encrypt: config.Encrypt,
		Revocations: revocations, Limits: limits, Address: config.Listener.Addr().(*net.TCPAddr), Fingerprint: fingerprint,
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop(nil)
	server := &http.Server{
		Handler: router, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes, TLSConfig: tlsConfig,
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
	background.Go(func() { revocations.Run(ctx) })
	background.Go(func() {
		if doubted {
			settleRestore(ctx, config, database)
		}
		worker.Worker{Store: database, NodeTimeout: config.NodeTimeout, Log: config.Log}.Run(ctx)
	})
	background.Go(func() { retention.Run(ctx, database, config.Log) })
	background.Go(func() { stop(database.AwaitNewerSchema(ctx)) })
	background.Go(func() {
		<-ctx.Done()
		deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(deadline) != nil {
			_ = server.Close()
		}
	})
	config.Log.Info("serving", "url", config.url())
	if fingerprint != "" {
		config.Log.Info("the certificate is a generated one", "fingerprint", fingerprint)
	}
	if listener := gate.Listener(config.Listener, limits.Connections, config.Log); tlsConfig == nil {
		err = server.Serve(listener)
	} else {
		err = server.ServeTLS(listener, "", "")
	}
	if newer, outrun := errors.AsType[migrations.Newer](context.Cause(ctx)); outrun {
		return newer
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func issueFirstToken(ctx context.Context, config Config, database *store.Store, fingerprint trust.Fingerprint) error {
	if config.FirstToken == nil {
		return nil
	}
	if has, err := database.HasAdmin(ctx); err != nil || has {
		return err
	}
	fresh := secret.New()
	_, err := database.CreateToken(ctx, store.NewToken{Name: "admin", Role: store.Admin, Secret: fresh})
	if errors.Is(err, store.ErrConflict) {
		return nil // another replica was quicker
	}
	if err == nil {
		config.FirstToken(config.url(), fresh, fingerprint)
	}
	return err
}

// url returns where this machine, at least, reaches the listener.
func (c Config) url() string {
	address := *c.Listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if c.TLS.on() {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}
