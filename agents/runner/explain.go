//go:build linux

package runner

import (
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// explain gives a bad exit the rank's last exception if that is why it ended, and
// otherwise the last lines of its standard error.
func explain(exit *job.Exit, last ranklog.Exception, lastLines string) {
	if wasFatal(last, *exit) {
		lines := strings.Split(lastLines, "\n")
		later := lines[max(len(lines)-last.LaterStderr, 0):] // in case it was not, after all
		lastLines = strings.Join(append([]string{last.Traceback}, later...), "\n")
		exit.Exception, exit.RaisedAt = words.Storable(last.Message), last.At
	}
	exit.Traceback = words.Storable(lastLines)
}

// wasFatal tells an exception that ended the rank from one that it logged and
// survived. They are printed alike, so this goes by what followed.
func wasFatal(e ranklog.Exception, exit job.Exit) bool {
	const shutdownTakes, slowShutdownTakes = 10 * time.Second, time.Minute // the second for a last upload of metrics
	age := exit.At.Sub(e.At)
	switch {
	case e.Message == "" || e.LaterStdout:
		return false
	case exit.Code == 1: // Python's code for an uncaught exception
		return age < slowShutdownTakes
	case exit.Stopped, exit.Signal == "SIGABRT", exit.Signal == "SIGSEGV": // native libraries crash as Python shuts down around them
		return age < shutdownTakes
	default:
		return exit.Signal == "" && e.LaterStderr == 0 && age < shutdownTakes
	}
}

// wasKilled reports whether SIGKILL ended the rank, the program that its shell ran, or a DataLoader's worker.
func wasKilled(exit *job.Exit) bool {
	const byShell = 128 + 9
	return exit.Signal == "SIGKILL" || exit.Code == byShell || strings.Contains(exit.Traceback, "is killed by signal: Killed")
}
