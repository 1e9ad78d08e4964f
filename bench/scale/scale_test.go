//go:build linux

package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// The benchmark checks its own outcomes: each rank runs, each line is stored once, each read succeeds, and the job outlives the server.
func TestAllPartsWorkWithAFewAgents(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "rankyard")
	built, err := exec.Command("go", "build", "-o", binary, "../../cmd/rankyard").CombinedOutput()
	require.NoError(t, err, "%s", built)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()

	var tables strings.Builder
	require.NoError(t, run(ctx, settings{binary: binary, agents: 5, jobs: 30, window: time.Second}, &tables))
	for _, row := range []string{
		"| Reads, with 30 jobs stored", "| A job of 40 ranks", "the last of 6,520", "| All agents back", " MiB |", "| Prometheus's scrape | 1% |", "| Growth",
	} {
		assert.Contains(t, tables.String(), row)
	}
}
