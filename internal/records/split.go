package records

import (
	"context"
	"io"
)

// openSplit is a split on its way through a survey or a read.
type openSplit struct {
	Split
	plan    *Plan
	file    *File
	stream  *stream
	content io.ReadCloser
	limit   int64 // where in the content it ends
}

func (n Node) openSplit(ctx context.Context, plan *Plan, index int) (*openSplit, error) {
	split := plan.Splits[index]
	file := &plan.Files[split.File]
	source, err := n.open(ctx, file)
	if err != nil {
		return nil, err
	}
	s := &openSplit{Split: split, plan: plan, file: file, limit: split.Offset + split.Bytes}
	s.stream = &stream{source: source, offset: split.Offset, start: split.Offset, end: s.limit}
	if file.Compression != "" {
		s.limit = noLimit
	}
	return s, nil
}

func (s *openSplit) close() {
	if s.content != nil {
		s.content.Close()
	}
	s.stream.source.close()
}

// bytes returns the split's own content, and no more.
func (s *openSplit) bytes() io.Reader {
	s.content = s.stream.content(s3RangeBytes)
	return io.LimitReader(s.content, s.limit-s.Offset)
}

// withLines runs a pass from the first line that starts in the split.
func (s *openSplit) withLines(refuseNUL bool, pass func(*lineReader) error) error {
	s.stream.offset = max(s.Offset-1, 0) // the byte before tells whether a line starts here
	s.content = s.stream.content(s3RangeBytes)
	lines := newLineReader(s.file, s.content, s.stream.offset)
	defer lines.release()
	lines.refusesNUL = refuseNUL
	var err error
	if s.Offset == 0 {
		err = lines.skip(s.file.PreambleBytes, false)
	} else {
		err = lines.skip(s.limit, true)
	}
	if err == nil {
		err = pass(lines)
	}
	return err
}
