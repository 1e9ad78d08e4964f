package ranklog

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/testkit"
)

var start = time.Unix(1e9, 0)

// recorder keeps lines as text, with "~" before a partial one and "!" before a notice.
type recorder struct {
	*Log
	lines []string
	full  bool
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Log = New("train", 3, func(lines []job.LogLine) (int, error) {
		if r.full {
			return 0, errors.New("no space left on device")
		}
		for _, line := range lines {
			switch {
			case line.Partial:
				line.Text = "~" + line.Text
			case line.Stream == job.Notice:
				line.Text = "!" + line.Text
			}
			r.lines = append(r.lines, line.Text)
		}
		return len(lines), nil
	})
	return r
}

func (r *recorder) print(text string) { r.Write(job.Stdout, []byte(text), start) }

func TestLinesDoNotDependOnHowWritesAreCut(t *testing.T) {
	const text = "plain\n\nwindows\r\n10%\r50%\r100%\nbar\r\r\n\rcafé \xff\x00 ok\nunfinished"
	testkit.Property(t, 200, func(t *rapid.T) {
		r := newRecorder()
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "bytes")
			r.print(rest[:n])
			rest = rest[n:]
		}
		r.Flush(start)
		require.Equal(t, []string{"plain", "", "windows", "100%", "bar", "café \uFFFD\uFFFD ok", "unfinished"}, r.lines)
	})
}

func TestAProgressBarIsSampled(t *testing.T) {
	r := newRecorder()
	r.print("ordinary")
	r.Tick(start)
	r.print("\n")
	for percent := range 100 {
		if r.print(fmt.Sprintf("\r%d%%", percent)); percent%30 == 0 {
			r.Tick(start)
		}
	}
	r.Tick(start)
	r.Tick(start)
	r.print("\n")
	assert.Equal(t, []string{"ordinary", "~30%", "~60%", "~90%", "~99%", "99%"}, r.lines)
}

func TestALongLineIsCut(t *testing.T) {
	r := newRecorder()
	for range 100 {
		r.Write(job.Stdout, bytes.Repeat([]byte("x"), 1<<20), start)
	}
	r.print("\nnext\n")
	assert.Equal(t, []string{
		strings.Repeat("x", MaxLineBytes), "!dropped the last 100 MiB of the line above, after its first 256 KiB", "next",
	}, r.lines)
	assert.Less(t, cap(r.stdout.text), 2*MaxLineBytes)
}

func TestAFloodIsCountedAndItsEndKept(t *testing.T) {
	const lineBytes, kept, total = 1024 - LineCostBytes, BurstBytes / 1024, BurstBytes/1024 + 5000
	r := newRecorder()
	for i := range total {
		r.print(fmt.Sprintf("%0*d\n", lineBytes, i))
	}
	require.Len(t, r.lines, kept)
	r.Tick(start.Add(time.Second))
	require.Len(t, r.lines, kept, "the budget has hardly grown")

	r.Write(job.Stdout, []byte("calm again\n"), start.Add(time.Minute))
	after := r.lines[kept:]
	require.Len(t, after, 22)
	assert.Equal(t, "!dropped 4980 lines (4.6 MiB) here: a rank's log takes 64 MiB at once, then 16 KiB a second", after[0])
	assert.Equal(t, []string{fmt.Sprintf("%0*d", lineBytes, total-1), "calm again"}, after[20:])
}

func TestAFullDiskIsOwnedUpTo(t *testing.T) {
	r := newRecorder()
	r.full = true
	r.print("one\ntwo\n")
	r.Tick(start)
	r.full = false
	r.print("three\n")
	assert.Equal(t, []string{"!dropped 2 lines here: no space left on device", "three"}, r.lines)
}

func TestLastWords(t *testing.T) {
	traceback := func(exception string) string {
		return "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    step()\n" + exception + "\n"
	}
	plain := traceback("ValueError: bad: batch")
	chained := traceback("KeyError: 'a'") + "\nDuring handling of the above exception, another exception occurred:\n\n" + plain
	worker := traceback("ValueError: Caught ValueError in DataLoader worker process 0.") + "Original " + plain
	syntax := "  File \"train.py\", line 1\n    def (\n        ^\nSyntaxError: invalid syntax\n"
	for name, c := range map[string]struct{ stderr, message, traceback string }{
		"none":                 {"Warning: careful\n", "", ""},
		"plain":                {"noise\n" + plain, "ValueError: bad: batch", plain},
		"no message":           {traceback("KeyboardInterrupt"), "KeyboardInterrupt", traceback("KeyboardInterrupt")},
		"several lines":        {traceback("a.b.Error: one\n\ttwo"), "a.b.Error: one", traceback("a.b.Error: one\n\ttwo")},
		"the last of two":      {traceback("OSError: retried") + plain, "ValueError: bad: batch", plain},
		"chained":              {chained, "ValueError: bad: batch", chained},
		"from a worker":        {worker, "ValueError: bad: batch", strings.Replace(worker, "Original ", "", 1)},
		"after a progress bar": {" 50%|##   |" + plain, "ValueError: bad: batch", plain},
		"PyTorch's prefix":     {"[rank12]: " + strings.ReplaceAll(strings.TrimSpace(plain), "\n", "\n[rank12]: ") + "\n", "ValueError: bad: batch", plain},
		"then one in __del__":  {plain + "Exception ignored in: <function A.__del__>\n" + traceback("TypeError: late"), "ValueError: bad: batch", plain},
		"syntax":               {syntax, "SyntaxError: invalid syntax", syntax},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecorder()
			r.Write(job.Stderr, []byte(c.stderr), start)
			r.Write(job.Stderr, []byte("the very end\n"), start.Add(time.Second))
			exception, tail := r.LastWords()
			assert.Equal(t, c.message, exception.Message)
			assert.Equal(t, strings.TrimSpace(c.traceback), exception.Traceback)
			assert.True(t, strings.HasSuffix(tail, "\nthe very end"))
		})
	}
}

func TestAHugeTracebackKeepsItsEnd(t *testing.T) {
	r := newRecorder()
	r.Write(job.Stderr, []byte("Traceback (most recent call last):\n"+strings.Repeat("  File \"a.py\", line 1, in f\n", 50000)+"RecursionError: deep\n"), start)
	exception, _ := r.LastWords()
	assert.LessOrEqual(t, len(exception.Traceback), MaxTracebackBytes)
	assert.True(t, strings.HasSuffix(exception.Traceback, "in f\nRecursionError: deep"))
	assert.Equal(t, start, exception.At)
}
