package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/secret"
	"github.com/rankyard/rankyard/store"
)

func (a *app) tokensCommand() *cobra.Command {
	command := &cobra.Command{Use: "tokens", Short: "Create, list and revoke credentials", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(a.createTokenCommand(), a.listTokensCommand(), &cobra.Command{
		Use:   "revoke NAME",
		Short: "Revoke a token",
		Args:  takes(1, 1),
		RunE: a.withCluster(func(ctx context.Context, c cluster, args []string) error {
			return client.Discard(c.RevokeToken(ctx, args[0]))
		}),
	})
	return command
}

func (a *app) createTokenCommand() *cobra.Command {
	command := &cobra.Command{Use: "create NAME", Short: "Create a token and print it, this once", Args: takes(1, 1)}
	forAgents := command.Flags().Bool("agent", false, "make it a token for agents, which cannot call the user API")
	databaseURL := command.Flags().String("database-url", "", "write to this database directly, for when every user token is lost")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request := client.TokenRequest{Name: args[0], Kind: client.TokenKindUser}
		if *forAgents {
			request.Kind = client.TokenKindAgent
		}
		token, err := a.createToken(command.Context(), request, *databaseURL)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(token)
		}
		fmt.Fprintln(a.Out, token.Secret)
		return nil
	}
	return command
}

func (a *app) createToken(ctx context.Context, request client.TokenRequest, databaseURL string) (client.NewToken, error) {
	if databaseURL == "" {
		c, err := a.connect()
		if err != nil {
			return client.NewToken{}, err
		}
		return client.Decode[client.NewToken](c.CreateToken(ctx, request))
	}
	database, err := store.Open(ctx, databaseURL)
	if err != nil {
		return client.NewToken{}, err
	}
	defer database.Close()
	fresh := secret.New()
	token, err := database.CreateToken(ctx, request.Name, store.TokenKind(request.Kind), fresh)
	if errors.Is(err, store.ErrConflict) {
		err = fmt.Errorf("a token named %s exists; choose another name", request.Name)
	}
	return client.NewToken{Name: token.Name, Kind: request.Kind, CreatedAt: token.CreatedAt, Secret: fresh}, err
}

func (a *app) listTokensCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the tokens in force", Args: takes(0, 0)}
	asJSON := jsonFlag(command)
	command.RunE = a.withCluster(func(ctx context.Context, c cluster, _ []string) error {
		tokens, err := client.All[client.Token](func(cursor *string) (*http.Response, error) {
			return c.ListTokens(ctx, &client.ListTokensParams{Cursor: cursor})
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.JSON(tokens)
		}
		rows := [][]string{{"NAME", "KIND", "CREATED"}}
		for _, token := range tokens {
			rows = append(rows, []string{token.Name, string(token.Kind), humanize.Time(token.CreatedAt)})
		}
		a.Table(rows)
		return nil
	})
	return command
}
