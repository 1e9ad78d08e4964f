package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/runflags"
	"github.com/rankyard/rankyard/internal/service"
)

var services = map[string]service.Service{service.Agent.Name: service.Agent, service.Server.Name: service.Server}

// A service gets these flags as variables, which ps and systemctl status do not show.
var secretFlags = map[string]string{"token": environ.Token, "database-url": environ.DatabaseURL, "webhook-url": environ.WebhookURL}

func (a *app) serviceCommand() *cobra.Command {
	command := &cobra.Command{Use: "service", Short: "Have systemd run the agent or the server", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(a.installServiceCommand(), &cobra.Command{
		Use:       "uninstall agent|server",
		Short:     "Stop a service and remove its unit; its settings, its data and running jobs stay",
		Args:      takes(1, 1),
		ValidArgs: slices.Sorted(maps.Keys(services)),
		RunE: func(command *cobra.Command, args []string) error {
			chosen, err := chooseService(args[0])
			if err != nil {
				return err
			}
			if err := chosen.Uninstall(command.Context()); err != nil {
				return err
			}
			a.Notify(fmt.Sprintf("removed %s; %s and %s stay", chosen.Unit(), chosen.SettingsFile(), chosen.Folder()))
			return nil
		},
	})
	return command
}

func (a *app) installServiceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install agent|server [flags] [-- ITS FLAGS]",
		Short: "Install this program as a service, and start it",
		Long: "Copy this program to " + service.Program + ", write a unit and its settings, and start the service, now and at boot.\n" +
			"Run again with neither flags nor --env, it keeps the settings: that is how to upgrade. Jobs run on meanwhile.",
		Example:   "  sudo rankyard service install agent -- --server https://10.0.0.5:7420 --token TOKEN --run-as ada",
		Args:      takes(1, math.MaxInt),
		ValidArgs: slices.Sorted(maps.Keys(services)),
	}
	env := command.Flags().StringArray("env", nil, "set a variable with `KEY=VALUE`, or pass yours on with KEY")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; the agent's or the server's own flags go after --", err)
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		chosen, err := chooseService(args[0])
		if err != nil {
			return err
		}
		var settings *service.Settings
		if len(args) > 1 || len(*env) > 0 || !chosen.HasSettings() {
			if settings, err = a.serviceSettings(chosen, args[1:], *env); err != nil {
				return err
			}
		}
		if err := chosen.Install(command.Context(), settings); err != nil {
			return err
		}
		a.Notify(fmt.Sprintf("starting %s with the settings in %s", chosen.Unit(), chosen.SettingsFile()))
		log, err := chosen.Restart(command.Context())
		fmt.Fprint(a.Out, log)
		return err
	}
	return command
}

func chooseService(name string) (service.Service, error) {
	chosen, known := services[name]
	if !known {
		return chosen, fmt.Errorf("the services are agent and server, not %q", name)
	}
	return chosen, service.Possible()
}

// serviceSettings reads the flags as the daemon will, so that a mistyped one is refused before anything changes.
func (a *app) serviceSettings(chosen service.Service, args, env []string) (*service.Settings, error) {
	variables, err := runflags.WithVariables(nil, env)
	if err != nil {
		return nil, fmt.Errorf("--env: %w", err)
	}
	daemon := a.serverCommand()
	if chosen == service.Agent {
		daemon = a.agentCommand()
	}
	settings, flags := &service.Settings{Env: map[string]string{}}, daemon.Flags()
	for name, variable := range secretFlags {
		if value := os.Getenv(variable); value != "" && flags.Lookup(name) != nil {
			settings.Env[variable] = value
		}
	}
	maps.Copy(settings.Env, variables)
	err = flags.ParseAll(args, func(flag *pflag.Flag, value string) (err error) {
		if placeholder, _ := pflag.UnquoteUsage(flag); (placeholder == "file" || placeholder == "folder") && value != "" {
			value, err = filepath.Abs(value) // a service starts in /
		}
		if variable, secret := secretFlags[flag.Name]; secret {
			settings.Env[variable] = value
		} else {
			settings.Flags = append(settings.Flags, "--"+flag.Name+"="+value)
		}
		return errors.Join(err, flags.Set(flag.Name, value))
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("rankyard %s: %w", chosen.Name, err)
	case flags.NArg() > 0:
		return nil, fmt.Errorf("rankyard %s takes only flags, not %q", chosen.Name, flags.Arg(0))
	case chosen == service.Agent && !flags.Changed("server") && settings.Env["RANKYARD_SERVER"] == "":
		return nil, errors.New("the agent needs its flags, all of them: rankyard service install agent -- --server URL --token TOKEN")
	}
	if runAs := flags.Lookup("run-as"); runAs != nil && (!runAs.Changed || runAs.Value.String() != "") {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			settings.Flags = append(settings.Flags, "--keep-env="+name) // or else jobs would not see it
		}
	}
	return settings, nil
}
