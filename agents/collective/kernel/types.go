package kernel

// Type is the type of a tensor's elements, which are in the processor's byte order.
type Type uint8

// The element types.
const (
	Float16 Type = iota
	BFloat16
	Float32
	Float64
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool
	typeCount
)

var types = [typeCount]struct {
	name string
	size int
}{
	Float16:  {"float16", 2},
	BFloat16: {"bfloat16", 2},
	Float32:  {"float32", 4},
	Float64:  {"float64", 8},
	Int8:     {"int8", 1},
	Int16:    {"int16", 2},
	Int32:    {"int32", 4},
	Int64:    {"int64", 8},
	Uint8:    {"uint8", 1},
	Uint16:   {"uint16", 2},
	Uint32:   {"uint32", 4},
	Uint64:   {"uint64", 8},
	Bool:     {"bool", 1},
}

// ParseType finds a type by the name that NumPy and PyTorch give it.
func ParseType(name string) (Type, bool) {
	for t := range typeCount {
		if types[t].name == name {
			return t, true
		}
	}
	return 0, false
}

// Size is the number of bytes in one element.
func (t Type) Size() int { return types[t].size }

// String is the name that ParseType accepts.
func (t Type) String() string { return types[t].name }

// Op is a way to combine two elements.
type Op uint8

// The operations. On Bool, Sum and Max are "or", and Product and Min are "and".
const (
	Sum Op = iota
	Product
	Min
	Max
	opCount
)
