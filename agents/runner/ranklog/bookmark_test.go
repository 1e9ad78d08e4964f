package ranklog

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/job"
)

func TestABookmarkFollowsProgressButNotTheTime(t *testing.T) {
	bookmark := func(stdout, stderr string) string {
		log := New("r", 0, func(lines []job.LogLine) (int, error) { return len(lines), nil })
		log.Write(job.Stdout, []byte(stdout), time.Now())
		log.Write(job.Stderr, []byte(stderr), time.Now())
		log.Flush(time.Now())
		return log.Bookmark()
	}
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\nValueError\n"
	assert.Empty(t, bookmark("", traceback))
	assert.Equal(t, bookmark("2026-01-02 10:00:01,5 step 3\n", ""), bookmark("2026-01-02 10:00:09,7 step 3\n", traceback))
	assert.NotEqual(t, bookmark("step 3\n", ""), bookmark("step 4\n", ""))
	assert.Equal(t, bookmark("", "\r3/9 [00:01<00:02, 3.1it/s]"+traceback), bookmark("", "\r3/9 [00:02<00:04, 1.5it/s]"))
	assert.NotEqual(t, bookmark("hello\n", "\r3/9"+traceback), bookmark("hello\n", "\r6/9"+traceback))
}
