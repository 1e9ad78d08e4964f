//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWordVectorsFindRelatedWords(t *testing.T) {
	u := newUser(t, nil).running(plainBuild)
	u.up("--agents", "2")
	output := u.ok("run", "--nnodes", "2", filepath.Join(repository, "examples/word_vectors/train.py"), "--steps", "150", "--show", "true")
	assert.Regexp(t, `^true: .*\bfalse\b`, output)
}
