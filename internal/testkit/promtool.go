package testkit

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Promtool runs Prometheus's checker, which must succeed. It skips the test where there is none.
func Promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("SKIPPED: there is no promtool on PATH; make test installs it where it can")
	}
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
