//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWordVectorsFindRelatedWords(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", filepath.Join(repository, "examples/word_vectors/train.py"), "--steps", "150", "--show", "true")
	assert.Regexp(t, `^true: .*\bfalse\b`, output)
}

func TestRetrieverLearnsFromAnIndexThatFollowsIt(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	require.NoError(t, os.CopyFS(u.folder, os.DirFS(filepath.Join(repository, "examples/retriever"))))
	u.up("--agents", "2", "--slots", "2")
	output := u.ok("run", "-f", "job.yaml", "--env", "ARGS=--passages 600 --steps 40 --rebuild-every 10")

	recall := func(stage string) (percent float64) {
		match := regexp.MustCompile(`(?m)^` + stage + `: .*recall@10 (\S+)%`).FindStringSubmatch(output)
		require.NotNil(t, match, output)
		percent, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		return percent
	}
	assert.Greater(t, recall("trained"), recall("untrained")+15, output)
	assert.Contains(t, output, "index: 4 versions")
}
