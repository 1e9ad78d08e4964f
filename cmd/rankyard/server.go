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
	"github.com/rankyard/rankyard/worker/webhook"
)

func (a *app) serverCommand() *cobra.Command {
	command := &cobra.Command{Use: "server", Short: "Run the server, in the foreground", Args: takes(0, 0)}
	flags := command.Flags()
	listen := flags.String("listen", fmt.Sprint("127.0.0.1:", localcluster.DefaultPort), "the `address` to serve on")
	plainHTTP := flags.Bool("plain-http", false, "allow an address beyond loopback, although traffic is not encrypted")
	databaseURL := flags.String("database-url", "", "a Postgres `URL` (default: RANKYARD_DATABASE_URL, or else a private Postgres)")
	dir := flags.String("dir", "", "the private Postgres's `folder` (default: server in RANKYARD_HOME)")
	defaultStorage := flags.String("storage", "", "the `location` for checkpoints of jobs that name none: s3://BUCKET/KEY or an absolute path (default: the nodes' own folders)")
	nodeTimeout := nodeTimeoutFlag(command)
	encrypt := encryptFlag(command)
	webhookSettings := webhookFlags(command)
	policy := retentionFlags(command)
	noFirstToken := flags.Bool("no-first-token", false, "do not create a user token when there is none")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if err := checkNodeTimeout(*nodeTimeout); err != nil {
			return err
		}
		config := server.Config{DatabaseURL: cmp.Or(*databaseURL, os.Getenv(environ.DatabaseURL)), NodeTimeout: *nodeTimeout, Encrypt: *encrypt, Log: daemonLog()}
		config.Retention = *policy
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
			config.FirstToken = func(url, secret string) {
				fmt.Fprintf(a.Out, "The first user token is shown only this once. Use it with:\n\n    rankyard login %s --token %s\n\n", url, secret)
			}
		}
		address, err := net.ResolveTCPAddr("tcp", *listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		if !address.IP.IsLoopback() && !*plainHTTP {
			return fmt.Errorf("on %s, tokens would cross the network unencrypted; pass --plain-http if you trust it, or put a TLS proxy in front", *listen)
		}
		if config.Listener, err = net.ListenTCP("tcp", address); err != nil {
			return err
		}
		return server.Run(command.Context(), config)
	}
	return command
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
