package records

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/format"
)

func (s *openSplit) rowGroups() (*parquetFile, []format.RowGroup, error) {
	file, err := readFooter(s.stream.source, s.plan.Options.Columns)
	if err != nil {
		return nil, nil, err
	}
	if len(file.footer.RowGroups) < s.RowGroups[1] {
		return nil, nil, s.file.changed("it has fewer row groups")
	}
	return file, file.footer.RowGroups[s.RowGroups[0]:s.RowGroups[1]], nil
}

func surveyParquet(s *openSplit, tally *Tally) error {
	_, groups, err := s.rowGroups()
	if err != nil {
		return err
	}
	for _, group := range groups {
		chunks, err := s.chunksOf(group)
		if err != nil {
			return err
		}
		if err := s.finishChunks(chunks); err != nil {
			return err
		}
		tally[tallyRecords] += group.NumRows
	}
	return nil
}

// chunk is one column of one row group. It sums its bytes as they are first read.
type chunk struct {
	source      *source
	summed, end int64
	checksum    uint32
	failure     error // of the source, which must not pass for damage
}

func (c *chunk) ReadAt(p []byte, offset int64) (int, error) {
	if c.failure = c.source.fill(p, offset); c.failure != nil {
		return 0, c.failure
	}
	if offset == c.summed {
		c.checksum, c.summed = crc32.Update(c.checksum, crc32.IEEETable, p), offset+int64(len(p))
	}
	return len(p), nil
}

func (s *openSplit) chunksOf(group format.RowGroup) ([]*chunk, error) {
	var chunks []*chunk
	for _, column := range group.Columns {
		start, size := column.MetaData.DataPageOffset, column.MetaData.TotalCompressedSize
		if column.MetaData.DictionaryPageOffset != 0 {
			start = column.MetaData.DictionaryPageOffset
		}
		if start < 0 || size < 0 || size > s.file.Bytes-start || group.NumRows < 0 {
			return nil, s.file.flaw("the Parquet footer is corrupt: it puts %d bytes of a column at byte %d", size, start)
		}
		chunks = append(chunks, &chunk{source: s.stream.source, summed: start, end: start + size})
	}
	return chunks, nil
}

// finishChunks reads what is left of them, and adds their checksums to the split's.
func (s *openSplit) finishChunks(chunks []*chunk) error {
	pooled := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(pooled)
	block := pooled[:]
	for _, c := range chunks {
		if left := min(c.end-c.summed, s3RangeBytes); c.source.disk == nil && left > int64(len(block)) {
			block = make([]byte, left)
		}
		for c.summed < c.end {
			if _, err := c.ReadAt(block[:min(int64(len(block)), c.end-c.summed)], c.summed); err != nil {
				return err
			}
		}
		s.stream.checksum = crc32.Update(s.stream.checksum, crc32.IEEETable, binary.LittleEndian.AppendUint32(nil, c.checksum))
	}
	return nil
}

func readParquet(s *openSplit, out *batcher) error {
	file, groups, err := s.rowGroups()
	if err != nil {
		return err
	}
	rows := &rowReader{root: file.schema.root, native: s.plan.Options.Native}
	for i, group := range groups {
		chunks, err := s.chunksOf(group)
		if err != nil {
			return err
		}
		err = rows.readGroup(file, group, chunks, out)
		for _, c := range chunks {
			if c.failure != nil {
				return c.failure
			}
		}
		if rows.damage != nil {
			return s.file.flaw("row group %d is corrupt, or changed while it was being read: %v", s.RowGroups[0]+i, rows.damage)
		}
		if err == nil {
			err = s.finishChunks(chunks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
