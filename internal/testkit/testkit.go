// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Property checks a property on the same cases each time, unless -rapid.seed asks for others.
func Property(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	require.NoError(t, flag.Set("rapid.checks", strconv.Itoa(cases)))
	rapid.Check(t, property)
}

// Patience bounds any wait. It is generous, because only a failing test uses it up.
const Patience = 4 * time.Minute

// Await returns when the condition holds. The condition runs on the test's own
// goroutine, so it may use require.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	pause := 2 * time.Millisecond
	for deadline := time.Now().Add(Patience); !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
		time.Sleep(pause)
	}
}

// WriteFiles creates files by their paths below a folder. Those that start with #! are executable.
func WriteFiles(t testing.TB, folder string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path, mode := filepath.Join(folder, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), mode))
	}
}
