package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Python returns an interpreter that has the modules, or skips the test aloud.
func Python(t *testing.T, modules ...string) string {
	const probe = "import importlib.util as u, sys; assert all(map(u.find_spec, sys.argv[1:]))"
	_, here, _, _ := runtime.Caller(0)
	for _, python := range []string{filepath.Join(filepath.Dir(here), "../../.tools/env/bin/python"), "python3"} {
		if exec.Command(python, append([]string{"-c", probe}, modules...)...).Run() == nil {
			return python
		}
	}
	reason := "there is no Python with " + strings.Join(modules, " and ") + "; run tools/install test"
	fmt.Fprintf(os.Stderr, "SKIPPED %s: %s\n", t.Name(), reason)
	t.Skip(reason)
	return ""
}
