package records

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// julianDayOf1970 is where the timestamps that Spark and Impala write meet Unix time.
const julianDayOf1970 = 2440588

func (r *rowReader) write(text string) { r.encoded = append(r.encoded, text...) }

func (r *rowReader) encodeField(f *field) {
	switch {
	case f.isRepeated():
		r.encodeRepeated(f, func() { r.encodePresent(f) })
	case r.skipIfAbsent(f):
		r.write("null")
	default:
		r.encodePresent(f)
	}
}

// skipIfAbsent passes over a null or an empty list, which has one placeholder in each of its columns.
func (r *rowReader) skipIfAbsent(f *field) bool {
	if r.peek(f.firstLeaf).DefinitionLevel() >= f.definition {
		return false
	}
	for leaf := f.firstLeaf; leaf < f.endLeaf; leaf++ {
		r.take(leaf)
	}
	return true
}

func (r *rowReader) encodeRepeated(f *field, encodeItem func()) {
	r.write("[")
	if !r.skipIfAbsent(f) {
		for encodeItem(); r.nextRepetition(f.firstLeaf) == f.repetition; encodeItem() {
			r.write(",")
		}
	}
	r.write("]")
}

func (r *rowReader) encodePresent(f *field) {
	isTagged := f.meaning.isTagged()
	if isTagged {
		r.write(`{"\u0000`)
		r.write(string(f.meaning))
		r.write(`":`)
	}
	switch f.meaning {
	case meansStruct:
		r.write("{")
		for i, child := range f.children {
			if i > 0 {
				r.write(",")
			}
			r.encoded = append(r.encoded, child.key...)
			r.encodeField(child)
		}
		r.write("}")
	case meansList:
		if repeated, item := f.children[0], f.item(); item == repeated {
			r.encodeField(repeated)
		} else {
			r.encodeRepeated(repeated, func() { r.encodeField(item) })
		}
	case meansMap:
		pair := f.children[0]
		r.encodeRepeated(pair, func() {
			r.write("[")
			r.encodeField(pair.children[0])
			r.write(",")
			r.encodeField(pair.children[1])
			r.write("]")
		})
	default:
		value := r.take(f.firstLeaf)
		if f.meaning == meansString && !utf8.Valid(value.ByteArray()) {
			r.damage = fmt.Errorf("the column %q has a string that is not UTF-8", f.Name)
		}
		if r.damage == nil {
			r.encoded = appendValue(r.encoded, f, value)
		}
	}
	if isTagged {
		r.write("}")
	}
}

func appendValue(out []byte, f *field, value parquet.Value) []byte {
	switch f.meaning {
	case meansBool:
		return strconv.AppendBool(out, value.Boolean())
	case meansInt, meansDate:
		return strconv.AppendInt(out, integerOf(value), 10)
	case meansUnsigned:
		if f.Type.V == format.Int32 {
			return strconv.AppendUint(out, uint64(value.Uint32()), 10)
		}
		return strconv.AppendUint(out, value.Uint64(), 10)
	case meansFloat:
		return appendFloat(out, floatOf(value))
	case meansString:
		return appendString(out, value.ByteArray())
	case meansBytes:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), value.ByteArray()), '"')
	case meansTime:
		return strconv.AppendInt(out, microsecondsOf(value, f.nanos), 10)
	case meansTimestamp:
		out = strconv.AppendInt(append(out, '['), microsecondsOf(value, f.nanos), 10)
		return append(strconv.AppendBool(append(out, ','), f.isUTC), ']')
	case meansDecimal:
		return append(appendDecimal(append(out, '"'), value, f.scale), '"')
	}
	return append(out, "null"...)
}

func integerOf(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func floatOf(value parquet.Value) float64 {
	switch value.Kind() {
	case parquet.Double:
		return value.Double()
	case parquet.Float:
		return float64(value.Float())
	}
	half := binary.LittleEndian.Uint16(value.ByteArray())
	sign, exponent, fraction := 1-2*float64(half>>15), int(half>>10&0x1f), float64(half&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func microsecondsOf(value parquet.Value, nanosPerUnit int64) int64 {
	if value.Kind() == parquet.Int96 {
		words := value.Int96()
		return (int64(words[2])-julianDayOf1970)*86400e6 + (int64(words[1])<<32|int64(words[0]))/1000
	}
	count := integerOf(value)
	switch {
	case nanosPerUnit > 1:
		return count * (nanosPerUnit / 1000)
	case count%1000 < 0:
		return count/1000 - 1
	}
	return count / 1000
}

// appendFloat writes what Python reads back as a float, never as an int.
func appendFloat(out []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(out, "NaN"...)
	case math.IsInf(x, 1):
		return append(out, "Infinity"...)
	case math.IsInf(x, -1):
		return append(out, "-Infinity"...)
	case x == math.Trunc(x) && math.Abs(x) < 1e16:
		return strconv.AppendFloat(out, x, 'f', 1, 64)
	}
	return strconv.AppendFloat(out, x, 'g', -1, 64)
}

func appendDecimal(out []byte, value parquet.Value, scale int) []byte {
	unscaled := new(big.Int)
	if kind := value.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		unscaled.SetInt64(integerOf(value))
	} else if stored := value.ByteArray(); len(stored) > 0 {
		if unscaled.SetBytes(stored); stored[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
		}
	}
	out = unscaled.Append(out, 10)
	if scale == 0 {
		return out
	}
	return strconv.AppendInt(append(out, 'E'), int64(-scale), 10)
}

func appendString(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	copied := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		out, copied = append(out, text[copied:i]...), i+1
		switch {
		case b == '\n':
			out = append(out, '\\', 'n')
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		default:
			out = append(out, '\\', b)
		}
	}
	return append(append(out, text[copied:]...), '"')
}
