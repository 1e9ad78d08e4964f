package records

import (
	"errors"
	"io"
	"slices"
)

func (f *File) checkWholeRecords(contentBytes, recordBytes int64) error {
	if left := contentBytes % recordBytes; left != 0 {
		return f.flaw("its %d bytes are no whole number of records of %d bytes: %d are left over at byte %d", contentBytes, recordBytes, left, contentBytes-left)
	}
	return nil
}

func surveyBinary(file *File, content io.Reader, recordBytes int64, tally *Tally) error {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	var total int64
	for {
		n, err := content.Read(block[:])
		if total += int64(n); errors.Is(err, io.EOF) {
			tally[tallyRecords] = total / recordBytes
			return file.checkWholeRecords(total, recordBytes)
		} else if err != nil {
			return err
		}
	}
}

func readBinary(content io.Reader, recordBytes int64, out *batcher) error {
	pooled := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(pooled)
	block := pooled[:blockBytes-blockBytes%recordBytes]
	if len(block) == 0 && out.expected > 0 {
		block = make([]byte, recordBytes)
	} else if len(block) == 0 {
		block = pooled[:]
	}
	for {
		n, err := io.ReadFull(content, block)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		for record := range slices.Chunk(block[:int64(n)-int64(n)%recordBytes], int(recordBytes)) {
			out.add(record)
		}
		if err := out.flush(); err != nil || n < len(block) {
			return err
		}
	}
}
