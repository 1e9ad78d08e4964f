package records

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A native row is the values of each leaf in turn. A value is:
//
//	its definition level, in a byte, if it can be absent
//	its plain bytes, if it is present, after a varint of their length if that can vary
//	the next value's repetition level, in a byte, if the leaf can repeat; 0 ends the leaf

var errNotNative = errors.New("a record is not a row of the Parquet schema")

func (r *rowReader) encodeNative() {
	for i := range r.cursors {
		for leaf := r.cursors[i].leaf; ; {
			value := r.take(i)
			if leaf.definition > 0 {
				r.encoded = append(r.encoded, byte(value.DefinitionLevel()))
			}
			if value.DefinitionLevel() == leaf.definition {
				if leaf.Type.V == format.ByteArray {
					r.encoded = binary.AppendUvarint(r.encoded, uint64(len(value.ByteArray())))
				}
				r.encoded = value.AppendBytes(r.encoded)
			}
			if leaf.repetition == 0 {
				break
			}
			next := r.nextRepetition(i)
			if r.encoded = append(r.encoded, byte(next)); next == 0 {
				break
			}
		}
	}
}

// decodeNative appends a record's values, which point into it.
func decodeNative(row parquet.Row, leaves []*field, record []byte) (parquet.Row, error) {
	in := nativeDecoder{rest: record}
	for i, leaf := range leaves {
		for repetition, isFirst := 0, true; isFirst || repetition > 0; isFirst = false {
			var value parquet.Value
			definition := in.level(leaf.definition)
			if definition == leaf.definition {
				if plain := in.bytes(in.sizeOf(leaf)); !in.failed {
					value = parquet.Kind(leaf.Type.V).Value(plain)
				}
			}
			row = append(row, value.Level(repetition, definition, i))
			repetition = in.level(leaf.repetition)
		}
	}
	if in.failed || len(in.rest) > 0 {
		return nil, errNotNative
	}
	return row, nil
}

type nativeDecoder struct {
	rest   []byte
	failed bool
}

func (d *nativeDecoder) bytes(n uint64) (taken []byte) {
	if d.failed = d.failed || n > uint64(len(d.rest)); !d.failed {
		taken, d.rest = d.rest[:n], d.rest[n:]
	}
	return taken
}

func (d *nativeDecoder) level(highest int) int {
	if highest == 0 {
		return 0
	}
	taken := d.bytes(1)
	if d.failed = d.failed || int(taken[0]) > highest; d.failed {
		return 0
	}
	return int(taken[0])
}

func (d *nativeDecoder) sizeOf(leaf *field) uint64 {
	switch leaf.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return uint64(leaf.TypeLength.V)
	}
	size, n := binary.Uvarint(d.rest)
	if d.failed = d.failed || n <= 0; !d.failed {
		d.rest = d.rest[n:]
	}
	return size
}
