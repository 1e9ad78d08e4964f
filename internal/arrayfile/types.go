package arrayfile

import "github.com/rankyard/rankyard/internal/safetensors"

// kind has NumPy's letters, as a .npy header does.
type kind byte

const (
	boolean     kind = 'b'
	unsigned    kind = 'u'
	signed      kind = 'i'
	floating    kind = 'f'
	complexPair kind = 'c'
	opaque      kind = 'V' // the float8 types, which are only ever copied
)

type element struct {
	kind     kind
	bytes    int64
	digits   int // binary digits of a value, without its sign
	exponent int // bits
}

var (
	float16  = element{floating, 2, 11, 5}
	bfloat16 = element{floating, 2, 8, 8}
)

var elements = map[string]element{
	"bool":  {boolean, 1, 1, 0},
	"uint8": {unsigned, 1, 8, 0}, "uint16": {unsigned, 2, 16, 0}, "uint32": {unsigned, 4, 32, 0}, "uint64": {unsigned, 8, 64, 0},
	"int8": {signed, 1, 7, 0}, "int16": {signed, 2, 15, 0}, "int32": {signed, 4, 31, 0}, "int64": {signed, 8, 63, 0},
	"float16": float16, "bfloat16": bfloat16, "float32": {floating, 4, 24, 8}, "float64": {floating, 8, 53, 11},
	"complex64": {complexPair, 8, 24, 8}, "complex128": {complexPair, 16, 53, 11},
}

func elementNamed(name string) (element, bool) {
	if e, known := elements[name]; known {
		return e, true
	}
	t, known := safetensors.TypeNamed(name)
	return element{kind: opaque, bytes: t.Bytes}, known
}

// part is the type of each half of a complex number, and any other type itself.
func (e element) part() element {
	if e.kind == complexPair {
		e.kind, e.bytes = floating, e.bytes/2
	}
	return e
}

// ItemBytes returns the size of one value, if the type is known.
func ItemBytes(typeName string) (int64, bool) {
	e, known := elementNamed(typeName)
	return e.bytes, known
}

// Lossless says whether every value of one type is exactly a value of another.
// Unlike NumPy's safe casting, it refuses int64 to float64. A float8 type goes only with itself.
func Lossless(from, to string) bool {
	if from == to {
		_, known := elementNamed(from)
		return known
	}
	source, sourceKnown := elements[from]
	target, targetKnown := elements[to]
	switch {
	case !sourceKnown || !targetKnown,
		source.kind == signed && target.kind == unsigned,
		source.kind == complexPair && target.kind != complexPair:
		return false
	}
	return source.digits <= target.digits && source.exponent <= target.exponent
}
