package ranklog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

const lastOutputLines = 5

// LastOutput returns the last few lines of the rank's standard output.
func (l *Log) LastOutput() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.outputTail.lines()
	return string(joined(lines[max(len(lines)-lastOutputLines, 0):]))
}

// Bookmark returns a digest of the rank's last lines, without tracebacks and times of day. It is empty if there are none.
func (l *Log) Bookmark() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := bytes.TrimSpace(joined(slices.Concat(l.outputTail.lines(), l.remarks.lines())))
	if len(text) == 0 {
		return ""
	}
	digest := sha256.Sum256([]byte(words.Timeless(string(text))))
	return hex.EncodeToString(digest[:8])
}

// remark keeps a line of standard error, unless it is part of a traceback. A progress bar may precede one on its line.
func (l *Log) remark(text []byte) {
	if before, opens := bytes.CutSuffix(withoutRankPrefix(text), tracebackHeader); opens {
		text = before
	} else if l.tracebacks.state != outside {
		return
	}
	if len(bytes.TrimSpace(text)) > 0 {
		l.remarks.add(job.Stderr, text, 0)
	}
}

func joined(lines []keptLine) []byte {
	var text []byte
	for _, line := range lines {
		text = append(append(text, line.text...), '\n')
	}
	return bytes.TrimRight(text, "\n")
}
