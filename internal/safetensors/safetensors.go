// Package safetensors reads and writes the headers of safetensors files. A file is
// the header's length in 64 bits, the header in JSON, and the tensors' bytes with no gaps.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
)

const (
	// MetadataKey is the one name that no tensor can have.
	MetadataKey = "__metadata__"
	// MaxHeaderBytes is the most JSON that the safetensors package reads.
	MaxHeaderBytes = 100_000_000
)

// Type is a type of element.
type Type struct {
	Code  string // the format's name for it
	Name  string // NumPy's or PyTorch's
	Bytes int64
}

var types = []Type{
	{"BOOL", "bool", 1}, {"U8", "uint8", 1}, {"I8", "int8", 1},
	{"F8_E4M3", "float8_e4m3fn", 1}, {"F8_E5M2", "float8_e5m2", 1}, {"F8_E8M0", "float8_e8m0fnu", 1},
	{"F8_E4M3FNUZ", "float8_e4m3fnuz", 1}, {"F8_E5M2FNUZ", "float8_e5m2fnuz", 1},
	{"U16", "uint16", 2}, {"I16", "int16", 2}, {"F16", "float16", 2}, {"BF16", "bfloat16", 2},
	{"U32", "uint32", 4}, {"I32", "int32", 4}, {"F32", "float32", 4},
	{"U64", "uint64", 8}, {"I64", "int64", 8}, {"F64", "float64", 8}, {"C64", "complex64", 8},
}

// TypeNamed returns the type that NumPy or PyTorch calls so, if the format has it.
func TypeNamed(name string) (Type, bool) { return find(func(t Type) bool { return t.Name == name }) }

// TypeCoded returns the type that the format calls so.
func TypeCoded(code string) (Type, bool) { return find(func(t Type) bool { return t.Code == code }) }

func find(match func(Type) bool) (Type, bool) {
	if at := slices.IndexFunc(types, match); at >= 0 {
		return types[at], true
	}
	return Type{}, false
}

// Tensor is an entry of a header.
type Tensor struct {
	Name  string
	Type  Type
	Shape []int64
	At    int64 // from the start of the file
}

// Bytes returns the size of its data.
func (t Tensor) Bytes() int64 {
	size := t.Type.Bytes
	for _, length := range t.Shape {
		size *= length
	}
	return size
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int64  `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Lay orders tensors with distinct names as a file has them, and sets their At. It returns
// all that comes before their data, and the file's size. Each lies at a multiple of its element's size.
func Lay(tensors []Tensor, metadata map[string]string) (header []byte, size int64) {
	slices.SortFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(b.Type.Bytes, a.Type.Bytes), cmp.Compare(a.Name, b.Name))
	})
	entries := map[string]any{}
	if len(metadata) > 0 {
		entries[MetadataKey] = metadata
	}
	for i, t := range tensors {
		entries[t.Name] = entry{t.Type.Code, append([]int64{}, t.Shape...), [2]int64{size, size + t.Bytes()}}
		tensors[i].At, size = size, size+t.Bytes()
	}
	text, _ := json.Marshal(entries) // plain data
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&7)...)
	header = append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
	for i := range tensors {
		tensors[i].At += int64(len(header))
	}
	return header, size + int64(len(header))
}
