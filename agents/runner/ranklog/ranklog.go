// Package ranklog turns one rank's output into lines of its log. It takes whatever
// the rank writes without ever holding it up, and says in the log what it left out.
package ranklog

import (
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// TickInterval is how often Tick wants calling, and so how often a progress bar is stored.
const TickInterval = 500 * time.Millisecond

// Sink stores lines, and returns how many of them it could.
type Sink func([]job.LogLine) (int, error)

// Log is one rank's log in one attempt. Its methods may be called from any goroutine.
type Log struct {
	role string
	rank int
	sink Sink

	mu             sync.Mutex // guards the rest
	now            time.Time
	stdout, stderr lineBuffer
	budget         budget
	flood          lastLines // those that came while the budget was exhausted
	floodBytes     int64
	unstored       int // lines that the sink refused
	sinkErr        error
	outbox         []job.LogLine
	errorTail      lastLines
	outputTail     lastLines
	remarks        lastLines // standard error, but for tracebacks
	tracebacks     tracebackFinder
}

// New returns an empty log.
func New(role string, rank int, sink Sink) *Log { return &Log{role: role, rank: rank, sink: sink} }

// Write takes bytes that the rank wrote to job.Stdout or job.Stderr.
func (l *Log) Write(stream job.Stream, data []byte, now time.Time) {
	l.update(now, func() {
		l.buffer(stream).write(data, func(text []byte, cut int64) { l.line(stream, text, cut) })
	})
}

// Tick stores the present look of unfinished lines, and ends a pause after a flood.
func (l *Log) Tick(now time.Time) {
	l.update(now, func() {
		for _, stream := range []job.Stream{job.Stdout, job.Stderr} {
			if text, due := l.buffer(stream).preview(); due && !l.budget.exhausted {
				l.emit(stream, string(text), true)
			}
		}
	})
}

// Flush stores all that is held back, whatever the budget: how a rank ends matters most.
func (l *Log) Flush(now time.Time) {
	l.update(now, func() {
		for _, stream := range []job.Stream{job.Stdout, job.Stderr} {
			if buffer := l.buffer(stream); len(buffer.text) > 0 {
				buffer.finish(func(text []byte, cut int64) { l.line(stream, text, cut) })
			}
		}
		l.endFlood()
	})
}

// LastWords returns the last exception that the rank printed, if any, and the end
// of its standard error.
func (l *Log) LastWords() (Exception, string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tracebacks.last(), string(LastBytes(joined(l.errorTail.lines())))
}

func (l *Log) buffer(stream job.Stream) *lineBuffer {
	if stream == job.Stderr {
		return &l.stderr
	}
	return &l.stdout
}

func (l *Log) update(now time.Time, change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now = now
	if l.budget.refill(now); !l.budget.exhausted {
		l.endFlood()
	}
	change()
	l.store()
}

func (l *Log) line(stream job.Stream, text []byte, cut int64) {
	if stream == job.Stderr {
		l.errorTail.add(stream, text, cut)
		l.tracebacks.see(text, l.now)
		l.remark(text)
	} else {
		l.outputTail.add(stream, text, cut)
		l.tracebacks.seeStdout(l.now)
	}
	if l.budget.exhausted {
		l.flood.add(stream, text, cut)
		l.floodBytes += int64(len(text)) + cut
		return
	}
	l.emitCut(stream, text, cut)
}

// endFlood says how much was dropped, and then gives the flood's last lines.
func (l *Log) endFlood() {
	last := l.flood.lines()
	for _, line := range last {
		l.floodBytes -= int64(len(line.text)) + line.cut
	}
	if dropped := l.flood.count - len(last); dropped > 0 {
		l.emit(job.Notice, fmt.Sprintf("dropped %s (%s) here: a rank's log takes %s at once, then %s a second",
			words.Count(dropped, "line"), size(l.floodBytes), size(BurstBytes), size(RefillBytesPerSecond)), false)
	}
	for _, line := range last {
		l.emitCut(line.stream, line.text, line.cut)
	}
	l.flood.count, l.floodBytes = 0, 0
}

func (l *Log) emitCut(stream job.Stream, text []byte, cut int64) {
	l.emit(stream, string(text), false)
	if cut > 0 {
		l.emit(job.Notice, fmt.Sprintf("dropped the last %s of the line above, after its first %s", size(cut), size(int64(len(text)))), false)
	}
}

func (l *Log) emit(stream job.Stream, text string, partial bool) {
	line := l.newLine(stream, words.Storable(text))
	line.Partial = partial
	l.budget.charge(len(line.Text))
	l.outbox = append(l.outbox, line)
}

func (l *Log) newLine(stream job.Stream, text string) job.LogLine {
	return job.LogLine{Role: l.role, Rank: l.rank, Stream: stream, At: l.now, Text: text}
}

func (l *Log) store() {
	if l.unstored > 0 {
		text := fmt.Sprintf("dropped %s here: %v", words.Count(l.unstored, "line"), l.sinkErr)
		if stored, _ := l.sink([]job.LogLine{l.newLine(job.Notice, text)}); stored == 1 {
			l.unstored = 0
		}
	}
	if len(l.outbox) == 0 {
		return
	}
	if stored, err := l.sink(l.outbox); err != nil {
		l.unstored, l.sinkErr = l.unstored+len(l.outbox)-stored, err
	}
	l.outbox = nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
