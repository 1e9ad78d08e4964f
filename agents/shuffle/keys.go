//go:build linux

package shuffle

import (
	"bytes"

	"github.com/cespare/xxhash/v2"
)

// modes maps each way to deal records to its function from a key to a rank. Random needs no key.
var modes = map[string]func(key []byte, ranks uint64) (rank uint64, valid bool){
	"random":  nil,
	"hash":    func(key []byte, ranks uint64) (uint64, bool) { return xxhash.Sum64(key) % ranks, true },
	"numeric": modulo,
}

func keyOf(record []byte) []byte {
	key, _, _ := bytes.Cut(record, []byte{' '})
	return key
}

// modulo takes a whole decimal number of any length. As in Python, the result is never negative.
func modulo(key []byte, ranks uint64) (rest uint64, valid bool) {
	digits, negative := bytes.CutPrefix(key, []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(key, []byte("+"))
	}
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		if rest = rest*10 + uint64(digit-'0'); rest >= 1<<60 {
			rest %= ranks
		}
	}
	if rest %= ranks; negative {
		rest = (ranks - rest) % ranks
	}
	return rest, len(digits) > 0
}
