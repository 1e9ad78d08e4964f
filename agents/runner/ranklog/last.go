package ranklog

import "github.com/rankyard/rankyard/internal/job"

// lastLines remembers the end of a stream in bounded memory, without allocating for each line.
type lastLines struct {
	ring  [20]keptLine
	count int
}

type keptLine struct {
	stream job.Stream
	text   []byte
	cut    int64
}

const maxKeptLineBytes = 2 << 10

func (l *lastLines) add(stream job.Stream, text []byte, cut int64) {
	slot := &l.ring[l.count%len(l.ring)]
	kept := min(len(text), maxKeptLineBytes)
	*slot = keptLine{stream, append(slot.text[:0], text[:kept]...), cut + int64(len(text)-kept)}
	l.count++
}

// lines returns them oldest first. They are good until the next add.
func (l *lastLines) lines() []keptLine {
	var lines []keptLine
	for i := max(l.count-len(l.ring), 0); i < l.count; i++ {
		lines = append(lines, l.ring[i%len(l.ring)])
	}
	return lines
}
