// Command rankyard is the server, the agent and the command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/version"
)

// errReported makes a command fail without a word more.
var errReported = errors.New("the failure has been reported")

// exitCode makes a command end with another program's code, without a word more.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // so that a second Ctrl-C ends the process at once
	a := &app{Console: &console.Console{Out: os.Stdout, Err: os.Stderr}}
	err := a.root().ExecuteContext(ctx)
	switch code, passedOn := errors.AsType[exitCode](err); {
	case err == nil:
	case passedOn:
		os.Exit(int(code))
	case errors.Is(err, context.Canceled):
		os.Exit(128 + int(syscall.SIGINT))
	case errors.Is(err, errReported):
		os.Exit(1)
	default:
		a.Notify(err.Error())
		os.Exit(1)
	}
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "rankyard",
		Short:         "Run distributed training on the machines you have",
		Example:       "  rankyard run --nproc-per-node 4 train.py --epochs 10",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.forceLocal, "local", false, "use the local cluster, even if another is configured")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Jobs", a.runCommand(), a.resumeCommand(), a.rerunCommand(), a.jobsCommand(), a.showCommand(), a.stacksCommand(), a.logsCommand(), a.waitCommand(), a.cancelCommand(), a.dashboardCommand())
	group("A job's folder", a.filesCommand(), a.cpCommand(), a.rmCommand(), a.execCommand())
	group("Checkpoints", a.saveCommand(), a.stopCommand(), a.checkpointsCommand())
	group("Data", a.shuffleCommand(), a.shufflesCommand(), a.tensorsCommand(), a.indexesCommand())
	group("The local cluster", a.upCommand(), a.downCommand())
	group("A real cluster", a.serverCommand(), a.agentCommand(), a.nodesCommand(), a.tokensCommand(), a.auditCommand(), a.backupCommand(), a.restoreCommand(), a.loginCommand(), a.logoutCommand())
	group("Setting up", a.doctorCommand(), a.serviceCommand(), a.ownVersionCommand())
	root.SetCompletionCommandGroupID("Setting up")
	root.AddCommand(runnerCommand(), a.keeperCommand(), a.shuffleRankCommand(), a.doctorRankCommand())
	a.addCompletion(root)
	return root
}
