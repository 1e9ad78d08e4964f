package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/days"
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
	flags := command.Flags()
	role := flags.String("role", "member", "viewer, who only looks; member, who runs and controls their own jobs; or admin")
	forAgents := flags.Bool("agent", false, "make it a join token, which agents trade for their own credentials")
	user := flags.String("user", "", "who owns the jobs that it submits (default: NAME)")
	lifetime := expiresFlag(command, 0)
	databaseURL := flags.String("database-url", "", "write to this database directly, for when every admin's token is lost; the role is then admin by default")
	command.MarkFlagsMutuallyExclusive("agent", "role")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request := client.TokenRequest{Name: args[0], Role: new(client.TokenRole(*role)), User: ifGiven(command, "user", user), LifetimeSeconds: lifetime()}
		if *forAgents {
			*request.Role = client.TokenRoleJoin
		} else if *databaseURL != "" && !flags.Changed("role") {
			*request.Role = client.TokenRoleAdmin
		}
		if !request.Role.Valid() {
			return fmt.Errorf("--role must be viewer, member or admin, not %q", *role)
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

// expiresFlag returns a token's lifetime in seconds, or nil for none.
func expiresFlag(command *cobra.Command, byDefault time.Duration) func() *int64 {
	lifetime := days.Value(byDefault)
	command.Flags().Var(&lifetime, "expires", "how long the token works, such as 12h, 90d or never")
	return func() *int64 {
		if lifetime == 0 {
			return nil
		}
		return new(int64(time.Duration(lifetime).Seconds()))
	}
}

func expiry(at *time.Time) string {
	if at == nil {
		return "never"
	}
	return humanize.Time(*at)
}

func (a *app) createToken(ctx context.Context, request client.TokenRequest, databaseURL string) (client.NewToken, error) {
	if databaseURL != "" {
		return createTokenIn(ctx, databaseURL, request)
	}
	c, err := a.connect()
	if err != nil {
		return client.NewToken{}, err
	}
	return client.Decode[client.NewToken](c.CreateToken(ctx, request))
}

func createTokenIn(ctx context.Context, databaseURL string, request client.TokenRequest) (none client.NewToken, _ error) {
	database, err := store.Open(ctx, databaseURL)
	if err != nil {
		return none, err
	}
	defer database.Close()
	fresh := store.NewToken{
		Name: request.Name, User: *cmp.Or(request.User, &request.Name), Role: store.Role(*request.Role), Secret: secret.New(),
		Lifetime: time.Duration(*cmp.Or(request.LifetimeSeconds, new(int64))) * time.Second,
	}
	if _, err := database.Audit(ctx, store.AuditEntry{User: "(database)", Action: "createToken", Target: fresh.String()}); err != nil {
		return none, err
	}
	token, err := database.CreateToken(ctx, fresh)
	if errors.Is(err, store.ErrConflict) {
		err = fmt.Errorf("a token named %s exists; choose another name", request.Name)
	}
	return client.NewToken{Name: token.Name, User: token.User, Role: *request.Role, CreatedAt: token.CreatedAt, ExpiresAt: token.ExpiresAt, Secret: fresh.Secret}, err
}

func (a *app) listTokensCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the tokens that have not been revoked", Args: takes(0, 0)}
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
		rows := [][]string{{"NAME", "USER", "ROLE", "CREATED", "EXPIRES"}}
		for _, token := range tokens {
			rows = append(rows, []string{token.Name, token.User, string(token.Role), humanize.Time(token.CreatedAt), expiry(token.ExpiresAt)})
		}
		a.Table(rows)
		return nil
	})
	return command
}
