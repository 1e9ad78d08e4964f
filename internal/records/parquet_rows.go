package records

import (
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// rowReader puts rows together from their columns.
type rowReader struct {
	root    *field
	native  bool
	cursors []cursor // by leaf
	encoded []byte   // the rows not yet emitted
	damage  error
}

func (r *rowReader) readGroup(file *parquetFile, group format.RowGroup, chunks []*chunk, out *batcher) error {
	defer func() {
		for _, c := range r.cursors {
			c.close()
		}
		r.cursors = r.cursors[:0]
	}()
	if r.damage = r.open(file, group, chunks); r.damage != nil {
		return r.damage
	}
	var ends []int
	for left := group.NumRows; left > 0; left -= int64(len(ends)) {
		if ends = r.encodeRows(ends[:0], int(min(left, batchRecords))); r.damage != nil {
			return r.damage
		}
		start := 0
		for _, end := range ends {
			out.add(r.encoded[start:end:end])
			start = end
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) open(file *parquetFile, group format.RowGroup, chunks []*chunk) (damage error) {
	defer catch(&damage)
	// All columns' buffers together are about one range. parquet-go keeps a pool for each size.
	total := int(s3RangeBytes)
	if chunks[0].source.disk != nil {
		total = blockBytes
	}
	plain, err := file.openPlain([]format.RowGroup{group}, parquet.ReadBufferSize(max(total>>bits.Len(uint(len(chunks)-1)), total/64)))
	if err != nil {
		return err
	}
	for i, column := range plain.RowGroups()[0].ColumnChunks() {
		r.cursors = append(r.cursors, cursor{leaf: file.schema.leaves[i], pages: column.(*parquet.FileColumnChunk).PagesFrom(chunks[i])})
	}
	return nil
}

// encodeRows encodes up to a block's worth, and appends where each ends.
func (r *rowReader) encodeRows(ends []int, count int) []int {
	defer catch(&r.damage)
	for r.encoded = r.encoded[:0]; len(ends) < count && len(r.encoded) < blockBytes && r.damage == nil; {
		if r.native {
			r.encodeNative()
		} else {
			r.encodePresent(r.root)
		}
		ends = append(ends, len(r.encoded))
	}
	return ends
}

// peek returns a column's next value. After damage it is a null that ends any list.
func (r *rowReader) peek(leaf int) parquet.Value {
	c := &r.cursors[leaf]
	if len(c.values) == 0 && !r.refill(c) {
		if r.damage == nil {
			r.damage = fmt.Errorf("the column %q has too few values", c.leaf.Name)
		}
		return parquet.Value{}
	}
	return c.values[0]
}

// take is peek and moves on. The value is good until the next look at its column.
func (r *rowReader) take(leaf int) parquet.Value {
	value, c := r.peek(leaf), &r.cursors[leaf]
	c.values = c.values[min(1, len(c.values)):]
	return value
}

// nextRepetition is the level at which a column's next value repeats: 0 if the row has no more.
func (r *rowReader) nextRepetition(leaf int) int {
	c := &r.cursors[leaf]
	if len(c.values) == 0 && !r.refill(c) {
		return 0
	}
	return c.values[0].RepetitionLevel()
}

func (r *rowReader) refill(c *cursor) bool {
	if r.damage != nil {
		return false
	}
	if err := c.refill(); err != nil && !errors.Is(err, io.EOF) {
		r.damage = fmt.Errorf("in the column %q: %w", c.leaf.Name, err)
	}
	return len(c.values) > 0
}

// cursor walks through the values of one column.
type cursor struct {
	leaf   *field
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	buffer []parquet.Value
	values []parquet.Value // what is left in the buffer
}

func (c *cursor) refill() (err error) {
	if c.buffer == nil {
		c.buffer = make([]parquet.Value, 256)
	}
	for {
		if c.page == nil {
			if c.page, err = c.pages.ReadPage(); err != nil {
				return err
			}
			c.reader = c.page.Values()
		}
		n, err := c.reader.ReadValues(c.buffer)
		if c.values = c.buffer[:n]; n > 0 || err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		parquet.Release(c.page)
		c.page = nil
	}
}

func (c *cursor) close() {
	parquet.Release(c.page)
	c.pages.Close()
}
