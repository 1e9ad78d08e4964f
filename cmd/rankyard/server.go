package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/localcluster"
	"github.com/rankyard/rankyard/internal/server"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/worker/webhook"
)

func (a *app) serverCommand() *cobra.Command {
	command := &cobra.Command{Use: "server", Short: "Run the server, in the foreground", Args: takes(0, 0)}
	flags := command.Flags()
	listen := flags.String("listen", fmt.Sprint("127.0.0.1:", localcluster.DefaultPort), "the `address` to serve on")
	tlsFor := tlsFlags(command)
	databaseURL := flags.String("database-url", "", "a Postgres `URL` (default: RANKYARD_DATABASE_URL, or else a private Postgres)")
	dir := flags.String("dir", "", "the private Postgres's `folder` (default: server in RANKYARD_HOME)")
	defaultStorage := flags.String("storage", "", "the `location` for checkpoints of jobs that name none: s3://BUCKET/KEY or an absolute path (default: the nodes' own folders)")
	nodeTimeout := nodeTimeoutFlag(command)
	encrypt := encryptFlag(command)
	webhookSettings := webhookFlags(command)
	policy := retentionFlags(command)
	noFirstToken := flags.Bool("no-first-token", false, "do not create an admin's token when there is none")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if err := checkNodeTimeout(*nodeTimeout); err != nil {
			return err
		}
		config := server.Config{DatabaseURL: cmp.Or(*databaseURL, os.Getenv(environ.DatabaseURL)), NodeTimeout: *nodeTimeout, Encrypt: *encrypt, Log: daemonLog()}
		config.Retention = policy()
		if config.Storage, err = canonicalStorage(*defaultStorage); err != nil {
			return fmt.Errorf("--storage: %w", err)
		}
		if config.Webhook, err = webhookSettings(webhook.Settings{}); err != nil {
			return err
		}
		if config.DatabaseURL == "" {
			if config.Dir, err = stateDir(*dir, "server"); err != nil {
				return err
			}
		}
		if !*noFirstToken {
			config.FirstToken = a.showFirstToken
		}
		address, err := net.ResolveTCPAddr("tcp", *listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		if config.TLS, err = tlsFor(address.IP); err != nil {
			return err
		}
		if config.Listener, err = net.ListenTCP("tcp", address); err != nil {
			return err
		}
		return server.Run(command.Context(), config)
	}
	return command
}

func (a *app) showFirstToken(url, secret string, fingerprint trust.Fingerprint) {
	login := fmt.Sprintf("rankyard login %s --token %s", url, secret)
	if fingerprint != "" {
		login += " --fingerprint " + string(fingerprint)
	}
	fmt.Fprintf(a.Out, "The first admin's token is shown only this once. Use it with this, on another machine with the server's address:\n\n    %s\n\n", login)
}

func canonicalStorage(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	location, err := storage.Parse(text)
	if err == nil && location.IsRelative() {
		err = fmt.Errorf("must be an absolute path or s3://BUCKET/KEY, not %q", text)
	}
	return location.String(), err
}

func encryptFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("encrypt-runners", false, "encrypt what new jobs' runners send each other")
}

func nodeTimeoutFlag(command *cobra.Command) *time.Duration {
	return command.Flags().Duration("node-timeout", 30*time.Second, "how long a node may be silent before its jobs go on without it")
}

func checkNodeTimeout(timeout time.Duration) error {
	if timeout < server.MinNodeTimeout {
		return fmt.Errorf("--node-timeout must be at least %s, not %s", server.MinNodeTimeout, timeout)
	}
	return nil
}
