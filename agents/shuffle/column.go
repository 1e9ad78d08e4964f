//go:build linux

package shuffle

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sort"
	"strconv"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// column reads packed strings from a request's input, in order. What it returns is good until its next read.
type column struct {
	input   io.ReaderAt
	at      protocol.Packed
	words   []byte
	ahead   []byte // of those, the offsets from the next string's on
	bytes   []byte
	strings [][]byte
}

func (c *column) readWords(at int64, count int) error {
	c.words = slices.Grow(c.words[:0], 8*count)[:8*count]
	c.ahead = c.words
	_, err := c.input.ReadAt(c.words, at)
	return err
}

func (c *column) word(i int) int64 { return int64(binary.LittleEndian.Uint64(c.ahead[8*i:])) }

// readSome returns a batch of the strings in a range, of at least one.
func (c *column) readSome(from, to int64) ([][]byte, error) {
	if len(c.ahead) <= 8 {
		if err := c.readWords(c.at.OffsetsAt+8*from, int(min(to-from, batchRecords))+1); err != nil {
			return nil, err
		}
	}
	return c.cut(from, max(sort.Search(len(c.ahead)/8-1, func(i int) bool { return c.word(i+1)-c.word(0) > batchBytes }), 1))
}

func (c *column) read(from int64, count int) ([][]byte, error) {
	if err := c.readWords(c.at.OffsetsAt+8*from, count+1); err != nil {
		return nil, err
	}
	return c.cut(from, count)
}

func (c *column) cut(from int64, count int) ([][]byte, error) {
	for i, before := 0, int64(0); i <= count; i++ {
		if c.word(i) < before || c.word(i) > c.at.Bytes {
			return nil, fmt.Errorf("offsets must rise, within a buffer of %d bytes, but number %d is %d", c.at.Bytes, from+int64(i), c.word(i))
		}
		before = c.word(i)
	}
	start, size := c.word(0), c.word(count)-c.word(0)
	c.bytes, c.strings = slices.Grow(c.bytes[:0], int(size))[:size], c.strings[:0]
	for i := range count {
		c.strings = append(c.strings, c.bytes[c.word(i)-start:c.word(i+1)-start])
	}
	c.ahead = c.ahead[8*count:]
	_, err := c.input.ReadAt(c.bytes, c.at.At+start)
	return c.strings, err
}

// readNumbers spells numbers out, so that each is the same key as its text.
func (c *column) readNumbers(at int64, count int) ([][]byte, error) {
	err := c.readWords(at, count)
	c.bytes, c.strings = c.bytes[:0], c.strings[:0]
	for i := range count {
		start := len(c.bytes)
		c.bytes = strconv.AppendInt(c.bytes, c.word(i), 10)
		c.strings = append(c.strings, c.bytes[start:])
	}
	return c.strings, err
}
