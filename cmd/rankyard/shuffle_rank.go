package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/records"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank"
)

const (
	shuffleRankName = "shuffle-rank"
	// Files take as long as they take, and the SDK would give up after half an hour.
	shufflePatience = 365 * 24 * time.Hour
)

func (a *app) shuffleRankCommand() *cobra.Command {
	command := &cobra.Command{Use: shuffleRankName, Short: "Be one rank of rankyard shuffle", Hidden: true, Args: takes(1, math.MaxInt)}
	flags := newShuffleFlags()
	command.Flags().AddFlagSet(flags.set)
	command.RunE = func(command *cobra.Command, files []string) error {
		err := a.shuffleAsRank(command.Context(), files, flags)
		if err != nil && command.Context().Err() == nil {
			leaveCause(err)
		}
		return err
	}
	return command
}

func (a *app) shuffleAsRank(ctx context.Context, files []string, flags *shuffleFlags) error {
	if err := flags.parse(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, shufflePatience)
	defer cancel()
	session, err := rank.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	done, err := session.ShuffleFiles(ctx, files, flags.out, flags.options)
	if err != nil || session.Rank() != 0 {
		return err
	}
	summary := fmt.Sprintf("shuffled %s from %s into %s in %s",
		words.Count(int(done.Records), "record"), words.Count(done.Files, "file"), words.Count(done.Shards, "shard"), flags.out)
	if len(done.Header) > 0 && flags.options.Suffix != "" && !records.NamesTable(flags.options.Suffix) {
		summary += fmt.Sprintf("; their names do not tell the format, so Dataset needs format=%q to read them", tableFormat(flags.options.Format, done.Header))
	}
	fmt.Fprintln(a.Out, summary)
	return nil
}

func tableFormat(given string, header []byte) string {
	if given == "tsv" || given == "" && strings.Contains(string(header), "\t") {
		return "tsv"
	}
	return "csv"
}

// leaveCause makes an error the job's reason, in place of an exit code, as PyTorch's @record would.
func leaveCause(err error) {
	message := strings.ReplaceAll(err.Error(), "\n", " ")
	if errors.Is(err, rank.ErrPeerLost) {
		message = "rankyard.PeerLost: " + message // by which the blame goes to that peer
	}
	content, _ := json.Marshal(map[string]string{"message": message})      // plain data
	_ = os.WriteFile(os.Getenv("TORCHELASTIC_ERROR_FILE"), content, 0o600) // or else the verdict quotes the log
}
