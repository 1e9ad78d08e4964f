//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/testkit"
)

func TestANodeEvictsCodeAndStillKnowsWhatAJobWrote(t *testing.T) {
	u := newUser(t, map[string]string{"kept.txt": "as shipped", "edited.txt": "as shipped"})
	port, token := u.serve("--listen", "127.0.0.1:0")
	u.join("box", "127.0.0.1:"+port, token, "--cache-size", "0")
	awaitBundles := func(count int) {
		testkit.Await(t, "the cache", func() bool {
			cached, _ := os.ReadDir(filepath.Join(u.nodeDir("box"), "bundles"))
			return len(cached) == count
		})
	}
	id := u.submit("", "echo more >> edited.txt; echo > result.txt; await go")
	u.awaitRunning(id)
	u.write(map[string]string{"other.txt": ""})
	u.ok(shell("", "true")...)
	awaitBundles(1)
	u.ok("exec", id, "--", "touch", "go")
	u.ok("wait", id)
	awaitBundles(0)
	written := u.ok("files", id)
	assert.Regexp(t, `(?s)edited.txt.*result.txt`, written)
	assert.NotContains(t, written, "kept.txt")
	assert.Equal(t, "as shipped", u.ok(shell("", "cat kept.txt")...)[:10], "it is downloaded again")
}
