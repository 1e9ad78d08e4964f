package main

import (
	"cmp"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/server"
	"github.com/rankyard/rankyard/internal/trust"
)

// tlsFlags returns what they ask for, given the address that the server listens on.
func tlsFlags(command *cobra.Command) func(net.IP) (server.TLS, error) {
	flags := command.Flags()
	generated := flags.Bool("tls", false, "use a generated certificate, which callers know by its fingerprint (default beyond loopback)")
	certificate := flags.String("tls-cert", "", "a PEM `file` with your own certificate and its chain; it is read again when renewed")
	key := flags.String("tls-key", "", "a PEM `file` with its key")
	plain := flags.Bool("plain-http", false, "use no TLS even beyond loopback, so that tokens cross the network unencrypted")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	command.MarkFlagsMutuallyExclusive("tls", "tls-cert", "plain-http")
	return func(address net.IP) (server.TLS, error) {
		if !flags.Changed("tls-cert") {
			return server.TLS{Generated: *generated || !address.IsLoopback() && !*plain}, nil
		}
		files, err := trust.ReadFiles(*certificate, *key)
		if err != nil {
			return server.TLS{}, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return server.TLS{Files: files}, nil
	}
}

func fingerprintFlag(command *cobra.Command) func() (trust.Fingerprint, error) {
	given := command.Flags().String("fingerprint", "", "of the server's generated certificate (default: RANKYARD_FINGERPRINT)")
	return func() (trust.Fingerprint, error) {
		return trust.ParseFingerprint(cmp.Or(*given, os.Getenv(environ.Fingerprint)))
	}
}
