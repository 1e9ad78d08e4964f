package records

import (
	"bytes"
	"errors"
	"io"
	"math"
	"sync"
)

const (
	// blockBytes stay in a core's cache from the read to the last pass over them.
	blockBytes = 256 << 10
	noLimit    = math.MaxInt64
)

var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// lineReader cuts a file's content into blocks of whole lines.
type lineReader struct {
	file       *File
	content    io.Reader
	refusesNUL bool

	pooled  *[blockBytes]byte
	buffer  []byte // the pooled block, until a line outgrows it
	pending []byte // read into the buffer and not yet handed out
	offset  int64  // of pending, in the content
	ended   bool
}

func newLineReader(file *File, content io.Reader, offset int64) *lineReader {
	pooled := blocks.Get().(*[blockBytes]byte)
	return &lineReader{file: file, content: content, offset: offset, pooled: pooled, buffer: pooled[:], pending: pooled[:0]}
}

func (r *lineReader) release() { blocks.Put(r.pooled) }

// next returns some lines that start before limit, or none at the end. They are good until the next call.
func (r *lineReader) next(limit int64) ([]byte, error) {
	for searched := 0; r.offset < limit; {
		if last := limit - r.offset - 1; last < int64(len(r.pending)) {
			from := max(searched, int(last))
			if i := bytes.IndexByte(r.pending[from:], '\n'); i >= 0 {
				return r.take(from + i + 1), nil
			}
		}
		if fresh := r.pending[searched:]; bytes.IndexByte(fresh, '\n') >= 0 { // far quicker than the search backwards
			return r.take(searched + bytes.LastIndexByte(fresh, '\n') + 1), nil
		}
		if searched = len(r.pending); r.ended {
			return r.take(searched), nil
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// nextLine is next for one line.
func (r *lineReader) nextLine() ([]byte, error) { return r.next(r.offset + 1) }

// skip passes over the content up to limit or, if toLineEnd, past the first line end before that.
func (r *lineReader) skip(limit int64, toLineEnd bool) error {
	for {
		n := int(min(int64(len(r.pending)), limit-r.offset))
		if i := bytes.IndexByte(r.pending[:n], '\n'); toLineEnd && i >= 0 {
			r.take(i + 1)
			return nil
		}
		if r.take(n); r.offset == limit || r.ended {
			return nil
		}
		if err := r.fill(); err != nil {
			return err
		}
	}
}

func (r *lineReader) take(n int) []byte {
	taken := r.pending[:n]
	r.pending, r.offset = r.pending[n:], r.offset+int64(n)
	return taken
}

func (r *lineReader) fill() error {
	kept := len(r.pending)
	if kept == len(r.buffer) {
		r.buffer = make([]byte, 2*kept)
	}
	if kept > 0 && &r.pending[0] != &r.buffer[0] {
		copy(r.buffer, r.pending)
	}
	n, err := r.content.Read(r.buffer[kept:min(kept+blockBytes, len(r.buffer))])
	if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
		return err
	}
	r.pending = r.buffer[:kept+n]
	fresh := r.pending[kept:]
	if r.refusesNUL {
		if i := bytes.IndexByte(fresh, 0); i >= 0 {
			return r.file.notText(r.offset + int64(kept+i))
		}
	}
	if r.file.LoneCR {
		for i, b := range fresh {
			if b == '\r' {
				fresh[i] = '\n'
			}
		}
	}
	return nil
}

// cutLine returns a block's first line without its end, and the rest.
func cutLine(block []byte) (line, rest []byte) {
	end := bytes.IndexByte(block, '\n')
	if end >= 0 {
		rest = block[end+1:]
	} else {
		end = len(block)
	}
	for end > 0 && block[end-1] == '\r' {
		end--
	}
	return block[:end:end], rest
}

func isMarked(line []byte) bool {
	return len(line) >= len(utf8Mark) && string(line[:len(utf8Mark)]) == utf8Mark
}

// withoutMarks drops the byte-order marks that start a line where files were joined.
func withoutMarks(line []byte) []byte {
	for isMarked(line) {
		line = line[len(utf8Mark):]
	}
	return line
}

// isBlank reports whether a line is only white space. A table's delimiter is none: it makes fields.
func isBlank(line []byte, delimiter byte) bool {
	for _, b := range line {
		if b != ' ' && (b < '\t' || b > '\r') || b == delimiter {
			return false
		}
	}
	return true
}
