//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// status returns the first word of a field of /proc/PID/status, or "" if the process is gone.
func status(pid int, field string) string {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if match := regexp.MustCompile(`(?m)^` + field + `:\s+(\S+)`).FindSubmatch(content); match != nil {
		return string(match[1])
	}
	return ""
}

func statusNumber(t *testing.T, pid int, field string) int {
	number, err := strconv.Atoi(status(pid, field))
	require.NoError(t, err)
	return number
}

func alive(pid int) bool { return status(pid, "State") != "" && status(pid, "State") != "Z" }

func living(pids ...int) (alivePIDs []int) {
	for _, pid := range pids {
		if alive(pid) {
			alivePIDs = append(alivePIDs, pid)
		}
	}
	return alivePIDs
}

func awaitDeath(t *testing.T, pids ...int) {
	t.Helper()
	testkit.Await(t, "processes to end", func() bool { return len(living(pids...)) == 0 })
}

func kill(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	awaitDeath(t, pids...)
}

// freeze stops a process until thaw is called or the test ends.
func freeze(t *testing.T, pid int) (thaw func()) {
	process, err := os.FindProcess(pid)
	require.NoError(t, err)
	require.NoError(t, process.Signal(syscall.SIGSTOP))
	thaw = func() { _ = process.Signal(syscall.SIGCONT) }
	t.Cleanup(thaw)
	return thaw
}

// processesNaming lists the command lines that hold a text.
func processesNaming(text string) (commands []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), text) {
			commands = append(commands, strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	return commands
}
