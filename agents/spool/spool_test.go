package spool

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

func numbered(from, to int) (lines []job.LogLine) {
	for i := from; i < to; i++ {
		lines = append(lines, job.LogLine{Text: strconv.Itoa(i)})
	}
	return lines
}

func create(t *testing.T) (*Writer, string) {
	path := filepath.Join(t.TempDir(), "log.jsonl")
	w, err := Create(path, func() {})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return w, path
}

func readAll(t *testing.T, path string) (lines []job.LogLine, batches int) {
	for batch := (Batch{}); !batch.AtEnd; batches++ {
		var err error
		batch, err = Read(path, batch.Next)
		require.NoError(t, err)
		lines = append(lines, batch.Lines...)
	}
	return lines, batches
}

func TestBatchesJoinUpAndStopAtATornLine(t *testing.T) {
	w, path := create(t)
	_, err := w.Append(numbered(0, 10000))
	require.NoError(t, err)
	_, err = w.file.WriteString("\x00\x00\x00\n" + `{"text":"to`)
	require.NoError(t, err)
	lines, batches := readAll(t, path)
	assert.Equal(t, numbered(0, 10000), lines)
	assert.Greater(t, batches, 2)
}

func TestMetricsAndLinesShareASpool(t *testing.T) {
	w, path := create(t)
	records := []job.Metrics{
		{Role: "r", Rank: 1, Step: 7, At: time.Unix(1, 2).UTC(), Values: map[string]job.Number{"loss": 0.1, "two\nlines": job.Number(math.Inf(-1))}},
		{Step: 8},
	}
	for i := range records {
		_, err := w.Append(numbered(i, i+1))
		require.NoError(t, err)
		stored, err := w.AppendMetrics(records[i : i+1])
		require.NoError(t, err)
		assert.Equal(t, 1, stored)
	}
	batch, err := Read(path, 0)
	require.NoError(t, err)
	assert.Equal(t, Batch{Lines: numbered(0, 2), Metrics: records, Next: w.size, AtEnd: true}, batch)
}

func TestAShortWriteLeavesWholeLines(t *testing.T) {
	w, path := create(t)
	var unlimited syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: unlimited.Max}))
	stored, err := w.Append(numbered(0, 100))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.ErrorIs(t, err, syscall.EFBIG)
	require.Positive(t, stored)

	_, err = w.Append(numbered(100, 101))
	require.NoError(t, err)
	lines, _ := readAll(t, path)
	assert.Equal(t, append(numbered(0, stored), numbered(100, 101)...), lines)
}

func TestAMissingSpoolIsEmpty(t *testing.T) {
	batch, err := Read(filepath.Join(os.TempDir(), "no", "such", "spool"), 7)
	require.NoError(t, err)
	assert.Equal(t, Batch{Next: 7, AtEnd: true}, batch)
}
