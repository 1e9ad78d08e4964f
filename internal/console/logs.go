package console

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/rankyard/rankyard/api/client"
)

const (
	maxOverlayLines = 8
	// Where lines cannot be redrawn, a progress bar is printed this often.
	snapshotInterval = 10 * time.Second
)

// LogPrinter prints a job's log, each line to the stream that the rank wrote it to.
type LogPrinter struct {
	Console *Console
	// Prefix returns what to put before a line.
	Prefix func(client.LogLine) string
	// Live says that lines arrive as they are written, so that progress is worth showing.
	Live bool
	// Merge sends all lines to standard output.
	Merge bool

	unfinished []unfinishedLine
}

type unfinishedLine struct {
	client.LogLine
	shownAt time.Time // on the rank's clock
	shown   bool      // in its present form
}

// RankPrefix names a line's rank, with its role if the job has several.
func RankPrefix(j client.Job) func(client.LogLine) string {
	return func(line client.LogLine) string {
		if len(j.Spec.Roles) > 1 {
			return fmt.Sprintf("[%s/%d] ", line.Role, line.Rank)
		}
		return fmt.Sprintf("[%d] ", line.Rank)
	}
}

// Print takes the next lines.
func (p *LogPrinter) Print(lines []client.LogLine) {
	c, redraws := p.Console, p.Live && IsTerminal(p.Console.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(nil)
	var out switchingWriter
	for _, line := range lines {
		if !line.Partial {
			p.unfinished = slices.DeleteFunc(p.unfinished, sameSource(line))
			p.write(&out, line)
			continue
		}
		at := slices.IndexFunc(p.unfinished, sameSource(line))
		if at < 0 {
			at, p.unfinished = len(p.unfinished), append(p.unfinished, unfinishedLine{shownAt: line.At})
		}
		u := &p.unfinished[at]
		u.LogLine, u.shown = line, p.Live && !redraws && line.At.Sub(u.shownAt) >= snapshotInterval
		if u.shown {
			u.shownAt = line.At
			p.write(&out, line)
		}
	}
	out.flush()
	if redraws {
		c.redraw(p.overlay())
	}
}

// Close prints the lines that never were finished.
func (p *LogPrinter) Close() {
	var last []client.LogLine
	for _, u := range p.unfinished {
		if u.Partial = false; !u.shown {
			last = append(last, u.LogLine)
		}
	}
	p.unfinished = nil
	p.Print(last)
}

func sameSource(line client.LogLine) func(unfinishedLine) bool {
	return func(u unfinishedLine) bool {
		return u.Rank == line.Rank && u.Stream == line.Stream && u.Role == line.Role && u.Attempt == line.Attempt
	}
}

// Nested progress bars move the cursor, which would derail the overlay.
var cursorMovement = regexp.MustCompile("\x1b\\[[0-9;?]*[A-HJKhl]")

func (p *LogPrinter) overlay() []string {
	var lines []string
	for _, u := range p.unfinished[:min(len(p.unfinished), maxOverlayLines)] {
		lines = append(lines, p.Prefix(u.LogLine)+cursorMovement.ReplaceAllString(u.Text, ""))
	}
	return lines
}

func (p *LogPrinter) write(out *switchingWriter, line client.LogLine) {
	to, text := p.Console.Err, line.Text
	if p.Merge || line.Stream == client.LogLineStreamStdout {
		to = p.Console.Out
	}
	if line.Stream == client.LogLineStreamRankyard {
		text = "rankyard: " + text
	}
	out.print(to, p.Prefix(line)+text+"\n")
}

// switchingWriter buffers, yet keeps the order between two streams that share a terminal.
type switchingWriter struct {
	to     io.Writer
	buffer bufio.Writer
}

func (s *switchingWriter) print(to io.Writer, text string) {
	if to != s.to {
		s.flush()
		s.to = to
		s.buffer.Reset(to)
	}
	_, _ = s.buffer.WriteString(text)
}

func (s *switchingWriter) flush() { _ = s.buffer.Flush() }
