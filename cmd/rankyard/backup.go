package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/serverdir"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{Use: "backup FILE", Short: "Dump a server's private Postgres, also while it runs", Args: takes(1, 1)}
	serverDir := a.serverDirFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := serverDir()
		if err != nil {
			return err
		}
		if info, err := os.Stat(args[0]); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file", args[0])
		}
		return atomicfile.Write(args[0], func(file io.Writer) error { return dir.Backup(command.Context(), file) })
	}
	return command
}

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore FILE", Short: "Replace a stopped server's private Postgres with a dump", Args: takes(1, 1)}
	serverDir := a.serverDirFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := serverDir()
		if err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		setAside, err := dir.Restore(command.Context(), file)
		if err != nil {
			return err
		}
		if setAside != "" {
			a.Notify("the database that was there is now in " + setAside + "; delete that when you are sure")
		}
		a.Notify("restored; tokens that were revoked since the back-up work again, so revoke them once more")
		return nil
	}
	return command
}

// serverDirFlag returns a function that finds the folder of the server that is meant.
func (a *app) serverDirFlag(command *cobra.Command) func() (serverdir.Dir, error) {
	given := command.Flags().String("dir", "", "the server's `folder` (default: server in RANKYARD_HOME, or with --local the local cluster's)")
	return func() (serverdir.Dir, error) {
		inHome := []string{"server"}
		if a.forceLocal {
			inHome = []string{"local", "server"}
		} else if *given == "" && os.Getenv(environ.DatabaseURL) != "" {
			return "", fmt.Errorf("%s names a Postgres of your own, for which there are pg_dump and pg_restore; --dir names a private one", environ.DatabaseURL)
		}
		dir, err := stateDir(*given, inHome...)
		return serverdir.Dir(dir), err
	}
}
