//go:build linux

package runner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/agents/runner/ranklog"
	"github.com/rankyard/rankyard/internal/job"
)

func TestATracebackCountsOnlyIfTheRankDidNotGoOn(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nImportError: flash_attn"
	start := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		stream  job.Stream // of a line one second later
		seconds time.Duration
		exit    job.Exit
		fatal   bool
	}{
		"uncaught":                    {"", 1, job.Exit{Code: 1}, true},
		"uncaught, slow to shut down": {job.Stderr, 40, job.Exit{Code: 1}, true},
		"aborted while shutting down": {job.Stderr, 2, job.Exit{Code: -6, Signal: "SIGABRT"}, true},
		"stopped while shutting down": {"", 2, job.Exit{Code: -15, Signal: "SIGTERM", Stopped: true}, true},
		"caught, to choose the code":  {"", 1, job.Exit{Code: 3}, true},
		"trained on, then exited":     {job.Stdout, 2, job.Exit{Code: 1}, false},
		"trained on, then crashed":    {job.Stdout, 2, job.Exit{Code: -11, Signal: "SIGSEGV"}, false},
		"another complaint followed":  {job.Stderr, 2, job.Exit{Code: 2}, false},
		"killed":                      {"", 1, job.Exit{Code: -9, Signal: "SIGKILL"}, false},
		"long ago":                    {"", 600, job.Exit{Code: 1}, false},
	} {
		log, want := ranklog.New("r", 0, func(lines []job.LogLine) (int, error) { return len(lines), nil }), traceback
		log.Write(job.Stderr, []byte(traceback+"\n"), start)
		if c.stream != "" {
			log.Write(c.stream, []byte("later\n"), start.Add(time.Second))
		}
		if c.stream == job.Stderr {
			want += "\nlater"
		}
		c.exit.At = start.Add(c.seconds * time.Second)
		exception, lastLines := log.LastWords()
		explain(&c.exit, exception, lastLines)
		assert.Equal(t, c.fatal, c.exit.Exception != "", name)
		assert.Equal(t, want, c.exit.Traceback, name)
	}
}
