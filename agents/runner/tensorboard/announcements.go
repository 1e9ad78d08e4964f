//go:build linux

package tensorboard

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/rankyard/rankyard/internal/job"
)

// listVariable names the file to which a rank's processes append their event files' paths, each ending in NUL.
const listVariable = "RANKYARD_EVENT_FILES"

// Environment returns what a rank must have among its variables.
func (w *Watcher) Environment(role string, rank int) map[string]string {
	return map[string]string{listVariable: w.config.listOf(job.RankID{Role: role, Rank: rank})}
}

func (c Config) listOf(rank job.RankID) string {
	return filepath.Join(c.Dir, fmt.Sprintf("event-files-%s-%d", rank.Role, rank.Rank))
}

// rankWith returns the rank whose variables a process has. One that has dropped them counts as the node's first.
func (c Config) rankWith(variables map[string]string) job.RankID {
	for _, rank := range c.Ranks {
		if variables[listVariable] == c.listOf(rank) {
			return rank
		}
	}
	return c.firstRank()
}

func (c Config) firstRank() (first job.RankID) {
	if len(c.Ranks) > 0 {
		first = c.Ranks[0]
	}
	return first
}

func (w *Watcher) takeAnnouncements() {
	for _, rank := range w.config.Ranks {
		for path := range bytes.SplitAfterSeq(restOf(w.config.listOf(rank), w.announced[rank]), []byte{0}) {
			if path, whole := bytes.CutSuffix(path, []byte{0}); whole {
				w.announced[rank] += int64(len(path)) + 1
				w.follow(rank, string(path))
			}
		}
	}
}

func restOf(path string, offset int64) []byte {
	list, err := os.Open(path)
	if err != nil {
		return nil // most ranks never make one
	}
	defer list.Close()
	rest, _ := io.ReadAll(io.NewSectionReader(list, offset, math.MaxInt64-offset)) // the next poll goes on from there
	return rest
}
