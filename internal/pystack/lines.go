//go:build linux

package pystack

import "iter"

// spans decodes a line table. For each run of bytecode, it yields the bytes in
// it, and how far its line is from the previous run's.
type spans func(table []byte) iter.Seq2[int, int]

// lineAt returns the line of an offset into the bytecode. An instruction without one gets the line before.
func (c *code) lineAt(offset int, decode spans) int {
	line := c.firstLine
	for size, change := range decode(c.lineTable) {
		if offset < 0 {
			break
		}
		offset, line = offset-size, line+change
	}
	return line
}

// lineSpans decodes 3.10's table, which is pairs of bytes.
func lineSpans(table []byte) iter.Seq2[int, int] {
	const noLine = -128
	return func(yield func(int, int) bool) {
		for i := 0; i+1 < len(table); i += 2 {
			change := int(int8(table[i+1]))
			if change == noLine {
				change = 0
			}
			if !yield(int(table[i]), change) {
				return
			}
		}
	}
}

// locationSpans decodes the table of 3.11 and later, in which only an entry's first byte has the top bit.
func locationSpans(table []byte) iter.Seq2[int, int] {
	const sameLine, nextLine, lineAfterNext, noColumns, long = 10, 11, 12, 13, 14
	return func(yield func(int, int) bool) {
		for i, first := range table {
			if first&0x80 == 0 {
				continue
			}
			change := 0
			switch form := int(first >> 3 & 15); form {
			case nextLine, lineAfterNext:
				change = form - sameLine
			case noColumns, long:
				change = signedVarint(table[i+1:])
			}
			if !yield(2*int(first&7+1), change) {
				return
			}
		}
	}
}

// signedVarint reads six bits from each byte, for as long as the seventh is set. The lowest is the sign.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range data {
		if value |= int(b&63) << (6 * i); b&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
