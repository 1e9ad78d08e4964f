package job_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/job"
)

func TestReferencesAreToldFromPaths(t *testing.T) {
	for text, want := range map[string]job.CheckpointReference{
		"train@latest":  {Job: "train"},
		"train@0":       {Job: "train", Step: new(int64(0))},
		"me@lab/gpt@70": {Job: "me@lab/gpt", Step: new(int64(70))},
	} {
		reference, is := job.ParseCheckpointReference(text)
		assert.True(t, is, text)
		assert.Equal(t, want, reference)
	}
	workdir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(workdir, "here@5"), 0o755))
	for _, path := range []string{"run", "@5", "run@", "run@best", "run@5/7", "./run@5", "~/run@5", "/run@5", "nodes:@5", "s3://b/run@latest", "here@5"} {
		assert.False(t, job.RefersToCheckpoint(path, workdir), path)
	}
	assert.True(t, job.RefersToCheckpoint("here@6", workdir))
}
