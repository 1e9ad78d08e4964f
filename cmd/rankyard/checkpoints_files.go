package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/words"
)

const (
	nodeStorageVariable = "RANKYARD_NODE_STORAGE"
	pathHelp            = "PATH is a checkpoint's folder, its manifest or a job's folder, on a disk or in S3;\nor JOB@STEP or JOB@latest, which alone need a server."
)

func (a *app) checkpointFileCommands() []*cobra.Command {
	return []*cobra.Command{a.verifyCheckpointsCommand(), a.exportCheckpointCommand(), a.importCheckpointCommand(), removeCheckpointCommand()}
}

func (a *app) verifyCheckpointsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify PATH",
		Short: "Check every byte of a checkpoint, or of all in a job's folder",
		Long:  "Check every byte of a checkpoint, or of all in a job's folder, and name each damaged file.\n\n" + pathHelp,
		Args:  takes(1, 1),
	}
	asJSON := jsonFlag(command)
	command.RunE = a.withPath(func(ctx context.Context, at filetool.Path, _ []string) error {
		verdicts, err := filetool.Verify(ctx, at, progressBar{a.Console})
		if err != nil {
			return err
		}
		if *asJSON {
			err = a.JSON(verdicts)
		} else {
			a.printVerdicts(verdicts)
		}
		for _, verdict := range verdicts {
			for _, problem := range verdict.Problems {
				a.Notify(problem.Message)
				err = errReported
			}
		}
		return err
	})
	return command
}

func (a *app) printVerdicts(verdicts []filetool.Verdict) {
	rows := [][]string{{"STEP", "STATE", "SIZE", "ID", "PATH"}}
	for _, v := range verdicts {
		step, size := "-", "-"
		if v.Step != nil {
			step, size = fmt.Sprint(*v.Step), humanize.IBytes(uint64(v.Bytes))
		}
		rows = append(rows, []string{step, string(v.State), size, v.ID.String(), v.Path})
	}
	a.Table(rows)
}

func (a *app) exportCheckpointCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export PATH OUT",
		Short: "Write a checkpoint's model to one safetensors file",
		Long: "Write a checkpoint's model to one file, for model.load_state_dict(safetensors.torch.load_file(OUT)).\n\n" +
			pathHelp + " A job's folder means its newest.",
		Args: takes(2, 2),
	}
	entry := command.Flags().String("entry", "", `the entry of the state to export (default "model", or the only module, or all if all are tensors)`)
	rank := command.Flags().Int("rank", 0, "whose tensors to take where the ranks' differ")
	files := command.Flags().Bool("files", false, "put the files of a Hugging Face or Lightning checkpoint into the folder OUT instead")
	command.MarkFlagsMutuallyExclusive("files", "entry")
	command.MarkFlagsMutuallyExclusive("files", "rank")
	command.RunE = a.withPath(func(ctx context.Context, from filetool.Path, args []string) error {
		if *files {
			return a.exportFiles(ctx, from, args[1])
		}
		return a.export(ctx, from, args[1], filetool.Choice{Entry: *entry, Rank: ifGiven(command, "rank", rank)}, describeConverted)
	})
	return command
}

func (a *app) export(ctx context.Context, from filetool.Path, to string, choice filetool.Choice, describe func(filetool.Converted) string) error {
	out, err := localFile(to)
	if err != nil {
		return err
	}
	done, err := filetool.Export(ctx, from, out, choice, progressBar{a.Console})
	if err == nil {
		a.Notify(fmt.Sprintf("exported %s to %s", describe(done), out))
	}
	return err
}

func (a *app) exportFiles(ctx context.Context, from filetool.Path, to string) error {
	folder, err := localFile(to)
	if err != nil {
		return err
	}
	done, err := filetool.ExportFiles(ctx, from, folder, progressBar{a.Console})
	if err == nil {
		a.Notify(fmt.Sprintf("exported the files (%s) of step %d to %s", humanize.IBytes(uint64(done.Bytes)), done.Step, done.Path))
	}
	return err
}

func (a *app) importCheckpointCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE PATH",
		Short: "Make a checkpoint of a safetensors file",
		Long:  "Make the folder PATH, on a disk or in S3, a checkpoint of a safetensors file or of a sharded model's index.json.",
		Args:  takes(2, 2),
	}
	entry := command.Flags().String("entry", "model", "the entry of the state that will load it")
	step := command.Flags().Int64("step", 0, "the step that it counts as")
	command.RunE = func(command *cobra.Command, args []string) error {
		if job.RefersToCheckpoint(args[1], ".") {
			return job.NotAFolder(args[1])
		}
		file, err := localFile(args[0])
		if err != nil {
			return err
		}
		to, err := openPath(args[1])
		if err != nil {
			return err
		}
		done, err := filetool.Import(command.Context(), file, to, *entry, *step, progressBar{a.Console})
		if err == nil {
			a.Notify(fmt.Sprintf("imported %s into %s, as the entry %q", describeConverted(done), args[1], *entry))
		}
		return err
	}
	return command
}

// removeCheckpointCommand is what the built-in job of "checkpoints delete" runs.
func removeCheckpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "remove PATH ID",
		Short:  "Delete one save's files from a folder, without telling the server",
		Hidden: true,
		Args:   takes(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			folder, err := storage.Parse(args[0])
			if err != nil {
				return err
			}
			id, err := stored.ParseID(args[1])
			if err != nil {
				return err
			}
			return filetool.Remove(command.Context(), folder, ownEnvironment(), id)
		},
	}
}

func describeConverted(c filetool.Converted) string {
	return fmt.Sprintf("%s (%s) of step %d", words.Count(c.Tensors, "tensor"), humanize.IBytes(uint64(c.Bytes)), c.Step)
}

func localFile(text string) (string, error) {
	at, err := storage.Parse(text)
	if err == nil && (at.IsS3() || isOnNodes(at)) {
		err = fmt.Errorf("the file must be on this machine, and %s is not", at)
	}
	return strings.TrimPrefix(text, "local:"), err
}

func isOnNodes(at storage.Location) bool { return strings.HasPrefix(at.String(), "nodes:") }

func ownEnvironment() storage.Environment {
	return storage.Environment{Variables: environ.Parse(os.Environ()), NodeStorage: os.Getenv(nodeStorageVariable)}
}

func openPath(text string) (filetool.Path, error) {
	at, err := storage.Parse(text)
	if err != nil {
		return filetool.Path{}, err
	}
	path, err := filetool.Open(at, ownEnvironment())
	if err != nil && isOnNodes(at) {
		err = fmt.Errorf("%w; give JOB@STEP, or on a node set %s to the folder storage in its agent's --dir", err, nodeStorageVariable)
	}
	return path, err
}

// withPath makes a RunE for a command whose first argument is a PATH. Only a job's name needs the cluster.
func (a *app) withPath(run func(ctx context.Context, at filetool.Path, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if job.RefersToCheckpoint(args[0], ".") || isCheckpointID(args[0]) {
			return a.withCluster(func(ctx context.Context, c cluster, args []string) error {
				at, err := a.openCheckpoint(ctx, c, args[0])
				if err != nil {
					return err
				}
				return run(ctx, at, args)
			})(command, args)
		}
		at, err := openPath(args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), at, args)
	}
}

// progressBar shows a file tool's progress, if standard error is a terminal.
type progressBar struct{ *console.Console }

func (p progressBar) Begin(bytes int64) (advance func(int), end func()) {
	if !console.IsTerminal(p.Err) {
		return func(int) {}, func() {}
	}
	progress := mpb.New(mpb.WithOutput(p.Err), mpb.WithWidth(40))
	bar := progress.AddBar(bytes, mpb.AppendDecorators(
		decor.Counters(decor.SizeB1024(0), "% .1f of % .1f, "), decor.AverageSpeed(decor.SizeB1024(0), "% .1f")))
	return bar.IncrBy, func() {
		bar.Abort(false) // does nothing once it is complete
		progress.Wait()
	}
}
