package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/rankyard/rankyard/internal/records"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank"
)

const maxShards = 100_000

// shuffleFlags are those that rankyard shuffle hands on to its ranks.
type shuffleFlags struct {
	set                  *pflag.FlagSet
	out, columns, memory string
	options              rank.ShuffleFilesOptions // whole only after parse
}

func newShuffleFlags() *shuffleFlags {
	f := &shuffleFlags{set: pflag.NewFlagSet("shuffle", pflag.ContinueOnError)}
	f.set.StringVar(&f.out, "out", "", "the `folder` to write, on the nodes or in S3")
	f.set.Uint64Var(&f.options.Seed, "seed", 0, "the same seed and files give the same order")
	f.set.IntVar(&f.options.Shards, "shards", 0, "how many files to write (default: one for each node)")
	f.set.StringVar(&f.options.Suffix, "suffix", "", "end each file's name with this, such as .jsonl (default: .csv, .tsv or .parquet for those formats)")
	f.set.StringVar(&f.options.Format, "format", "", "text, jsonl, csv, tsv, parquet or binary (default: by name and content)")
	f.set.Int64Var(&f.options.RecordBytes, "record-bytes", 0, "the size of each record of a binary file")
	f.set.StringVar(&f.columns, "columns", "", "keep only these Parquet `columns`, separated by commas")
	f.set.StringVar(&f.memory, "memory", "", "each node's budget, a `size` such as 256MiB (default: a quarter of what is free)")
	f.set.StringVar(&f.options.SpillDir, "spill-dir", "", "the `folder` for what exceeds the budget (default: the agent's)")
	return f
}

func (f *shuffleFlags) parse() (err error) {
	o := &f.options
	switch {
	case f.out == "":
		return errors.New("name the folder to write with --out DIR")
	case f.set.Changed("shards") && (o.Shards < 1 || o.Shards > maxShards):
		return fmt.Errorf("--shards: must be from 1 to %d, not %d", maxShards, o.Shards)
	case strings.Contains(o.SpillDir, "://"):
		return errors.New("--spill-dir: must be a folder on the nodes' disks")
	}
	if o.Suffix, err = records.ShardSuffix(o.Suffix); err != nil {
		return fmt.Errorf("--suffix: %w", err)
	}
	if f.memory != "" {
		bytes, err := humanize.ParseBytes(f.memory)
		if err != nil || bytes == 0 || bytes > math.MaxInt64 {
			return fmt.Errorf("--memory: must be a size such as 256MiB, not %q", f.memory)
		}
		o.MemoryBytes = int64(bytes)
	}
	if f.columns != "" {
		o.Columns = strings.Split(f.columns, ",")
	}
	return records.Options{Format: o.Format, RecordBytes: o.RecordBytes, Columns: o.Columns}.Check()
}

// rankCommand returns the job's command, in which no path depends on the working folder.
func (f *shuffleFlags) rankCommand(files []string) (command []string, err error) {
	if err := f.parse(); err != nil {
		return nil, err
	}
	paths := []*string{&f.out}
	if f.options.SpillDir != "" {
		paths = append(paths, &f.options.SpillDir)
	}
	for i := range files {
		paths = append(paths, &files[i])
	}
	for _, path := range paths {
		if *path, err = absoluteLocation(*path); err != nil {
			return nil, err
		}
	}
	command = []string{"rankyard", shuffleRankName}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			command = append(command, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return append(command, files...), nil
}

// absoluteLocation also expands a ~, which a shell leaves alone in quotes and after --out=.
func absoluteLocation(text string) (string, error) {
	at, err := storage.Parse(text)
	if err != nil || !at.IsRelative() {
		return at.String(), err
	}
	path := strings.TrimPrefix(at.String(), "local:")
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	folder, err := workingFolder()
	return filepath.Join(folder, path), err
}
