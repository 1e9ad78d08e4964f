package stored

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"slices"
)

// BlockBytes is how much one checksum covers, so that part of a tensor can be read and checked.
const BlockBytes = 1 << 20

// This is zlib's CRC-32. On data that is not in the cache it is nearly three times as fast as
// CRC-32C, whose three interleaved streams defeat the processor's prefetching.
func checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

func blocksIn(bytes int64) int { return int((bytes + BlockBytes - 1) / BlockBytes) }

// Checksums has the CRC-32 of each block. In JSON they are one string, of eight hex digits each.
type Checksums []uint32

// Append adds the checksums of data that starts at a block's start.
func (c Checksums) Append(data []byte) Checksums {
	for block := range slices.Chunk(data, BlockBytes) {
		c = append(c, checksum(block))
	}
	return c
}

// Match reports whether data is what lies at an offset that starts a block.
func (c Checksums) Match(data []byte, offset int64) bool {
	found := Checksums(nil).Append(data)
	return slices.Equal(found, c[offset/BlockBytes:][:len(found)])
}

// MarshalText implements encoding.TextMarshaler.
func (c Checksums) MarshalText() ([]byte, error) {
	raw, err := binary.Append(nil, binary.BigEndian, []uint32(c))
	return hex.AppendEncode(nil, raw), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Checksums) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw)%4 != 0 {
		return errors.New("checksums are eight hex digits each")
	}
	*c = nil
	for word := range slices.Chunk(raw, 4) {
		*c = append(*c, binary.BigEndian.Uint32(word))
	}
	return nil
}
