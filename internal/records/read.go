package records

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// batchRecords keep a batch's slices in the first-level cache.
const batchRecords = 1024

var batches = sync.Pool{New: func() any { return new([batchRecords][]byte) }}

// Read is the second pass over a split: it emits the records in order, and never more than Resolve
// counted. A batch is good until emit returns. A change to the file may show only at the end, so
// what was emitted can be trusted only once Read has returned nil.
func (n Node) Read(ctx context.Context, plan *Plan, split int, emit func(batch [][]byte) error) error {
	s, err := n.openSplit(ctx, plan, split)
	if err != nil {
		return err
	}
	defer s.close()
	out := &batcher{file: s.file, emit: emit, expected: s.Records, batch: batches.Get().(*[batchRecords][]byte)}
	defer out.release()
	switch family(s.file.Format) {
	case formatParquet:
		err = readParquet(s, out)
	case formatBinary:
		err = readBinary(s.bytes(), plan.Options.RecordBytes, out)
	case formatCSV:
		err = s.withLines(false, func(lines *lineReader) error { return readTable(lines, s.limit, plan.Header, s.Quoted, out) })
	default:
		err = s.withLines(false, func(lines *lineReader) error { return readText(lines, s.limit, out) })
	}
	flaw, isFlaw := errors.AsType[*flaw](err)
	switch {
	case isFlaw && s.file.Compression != "": // the survey unpacked it without one
		return s.file.changed(flaw.what)
	case err != nil:
		return err
	case out.emitted != s.Records:
		return s.file.changed(fmt.Sprintf("a part that had %d records now has %d", s.Records, out.emitted))
	case s.stream.checksum != s.Checksum:
		return s.file.changed("its content is different")
	}
	return nil
}

// batcher gathers records for emit. Its first failure is kept for flush, to keep add short.
type batcher struct {
	file              *File
	emit              func([][]byte) error
	expected, emitted int64
	batch             *[batchRecords][]byte
	count             int
	failure           error
}

func (b *batcher) add(record []byte) {
	b.batch[b.count] = record
	if b.count++; b.count == batchRecords {
		b.send()
	}
}

func (b *batcher) send() {
	switch b.emitted += int64(b.count); {
	case b.failure != nil, b.count == 0:
	case b.emitted > b.expected:
		b.failure = b.file.changed(fmt.Sprintf("a part that had %d records now has more", b.expected))
	default:
		b.failure = b.emit(b.batch[:b.count])
	}
	b.count = 0
}

// flush must come before the records' memory is used again.
func (b *batcher) flush() error {
	b.send()
	return b.failure
}

func (b *batcher) release() {
	clear(b.batch[:]) // or the pool would keep a long record alive
	batches.Put(b.batch)
}
