package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/target"
	"github.com/rankyard/rankyard/internal/words"
)

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{Use: "login URL[,URL...]", Short: "Point the command line at a cluster", Args: takes(1, 1)}
	given := command.Flags().String("token", "", "a user token (default: RANKYARD_TOKEN, or else read from standard input)")
	fingerprint := fingerprintFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		var chosen target.Target
		home, err := target.Home()
		if err == nil {
			chosen.Fingerprint, err = fingerprint()
		}
		if err == nil {
			chosen.URLs, err = target.CleanURLs(args[0], chosen.Fingerprint != "")
		}
		if err == nil {
			chosen.Token, err = tokenOr(*given)
		}
		if err == nil && chosen.Token == "" {
			chosen.Token, err = a.askForToken(command.Context())
		}
		if err != nil {
			return err
		}
		return a.logIn(command.Context(), home, chosen)
	}
	return command
}

func (a *app) logIn(ctx context.Context, home string, chosen target.Target) error {
	api, err := chosen.Connect()
	if err != nil {
		return err
	}
	caller, err := client.Decode[client.Token](api.GetSession(ctx))
	if err != nil {
		return err
	}
	if err := target.Remember(home, chosen); err != nil {
		return err
	}
	a.Notify(fmt.Sprintf("logged in to %s as %s, with the role %s", words.List(chosen.URLs), caller.User, caller.Role))
	return nil
}

// tokenOr returns the token that a flag has given, or else the environment's.
func tokenOr(given string) (string, error) {
	if given = strings.TrimSpace(given); given != "" {
		return given, nil
	}
	return environ.Secret(environ.Token)
}

func (a *app) askForToken(ctx context.Context) (string, error) {
	read := func() string {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		return line
	}
	if stdin := int(os.Stdin.Fd()); console.IsTerminal(os.Stdin) {
		before, err := term.GetState(stdin)
		if err != nil {
			return "", err
		}
		fmt.Fprint(a.Err, "Token: ")
		defer fmt.Fprintln(a.Err)
		defer term.Restore(stdin, before) //nolint:errcheck // gives the echo back after Ctrl-C, if it can
		read = func() string {
			typed, _ := term.ReadPassword(stdin)
			return string(typed)
		}
	}
	answer := make(chan string, 1)
	go func() { answer <- strings.TrimSpace(read()) }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case token := <-answer:
		if token == "" {
			return "", errors.New("no token was given; whoever runs the cluster makes one with: rankyard tokens create NAME")
		}
		return token, nil
	}
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget that cluster, and use the local one again",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			home, err := target.Home()
			if err != nil {
				return err
			}
			return target.Forget(home)
		},
	}
}
