package rank

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// State is what a checkpoint holds. An entry is an Array or a *Tensor, which a load fills in place, or a
// pointer to a value that encoding/json can take, which a load replaces whole. It is read anew at each call.
//
//	rank.State{"weights": rank.ArrayOf(weights, 64, 10), "epoch": &epoch}
type State map[string]any

// Array is a slice as an entry of a State. To Python it is a NumPy array.
type Array struct {
	tensor protocol.StateTensor
	data   []byte
}

// ArrayOf refers to x, in C order, without copying it. With no shape it has one dimension.
func ArrayOf[T Element](x []T, shape ...int) Array {
	if shape == nil {
		shape = []int{len(x)}
	}
	return Array{protocol.StateTensor{Type: typeName[T](), ItemBytes: int64(sizeOf[T]()), Shape: widen(shape)}, bytesOf(x)}
}

// Shard returns the array as this rank's part, starting at offset, of a larger one of the shape whole.
// It can be loaded on any number of ranks, however they divide it.
func (a Array) Shard(whole, offset []int) Array {
	a.tensor.Whole, a.tensor.Offset = widen(whole), widen(offset)
	return a
}

func asArray(entry any) (Array, bool) {
	if tensor, is := entry.(served); is {
		return tensor.share(), true
	}
	array, is := entry.(Array)
	return array, is
}

// bytes is the room that it takes on a tape.
func (a Array) bytes() int64 {
	if a.tensor.Served == 0 {
		return int64(len(a.data))
	}
	size := a.tensor.ItemBytes
	for _, length := range a.tensor.Shape {
		size *= length
	}
	return size
}

// fitsShape divides, since a product could overflow.
func (a Array) fitsShape() bool {
	if slices.Contains(a.tensor.Shape, 0) {
		return len(a.data) == 0
	}
	rest := int64(len(a.data))
	for _, length := range a.tensor.Shape {
		if length < 0 || rest%length != 0 {
			return false
		}
		rest /= length
	}
	return rest > 0 && rest == a.tensor.ItemBytes
}

func widen(numbers []int) []int64 {
	wide := make([]int64, len(numbers))
	for i, number := range numbers {
		wide[i] = int64(number)
	}
	return wide
}

func (s State) names() []string { return slices.Sorted(maps.Keys(s)) }

func (s State) check(name string) error {
	value, found := s[name]
	array, isArray := value.(Array)
	_, isArrayPointer := value.(*Array)
	tensor, isServed := value.(served)
	pointer := reflect.ValueOf(value)
	switch {
	case !found:
		return fmt.Errorf("the state has no entry %q, only %q", name, s.names())
	case name == "" || strings.HasPrefix(name, "__") || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("the names in a state are printable, and do not start with __, unlike %q", name)
	case isArray && !array.fitsShape():
		return fmt.Errorf("the slice of %q does not have the shape %v", name, array.tensor.Shape)
	case !isArray && (isArrayPointer || pointer.Kind() != reflect.Pointer || pointer.IsNil()):
		return fmt.Errorf("%q must be ArrayOf a slice, a *Tensor, or a pointer to a plain value, not this %T", name, value)
	case isServed:
		return tensor.checkOpen()
	}
	return nil
}

// flatten returns the state as it is now. The tape has its own slices, not copies.
func (s State) flatten() (entries map[string]protocol.StateEntry, arrays tape, err error) {
	entries = map[string]protocol.StateEntry{}
	for _, name := range s.names() {
		if err := s.check(name); err != nil {
			return nil, nil, err
		}
		var node any
		if array, is := asArray(s[name]); is {
			node, arrays = tagged("array", name), arrays.add(name, array)
		} else if node, err = encodeValue(s[name]); err != nil {
			return nil, nil, fmt.Errorf("%q cannot be in a checkpoint: %w", name, err)
		}
		entries[name] = protocol.StateEntry{JSON: toJSON(node)}
	}
	return entries, arrays, nil
}

// tape is arrays, laid out as the one that a buffer holds, or that a request reads or writes.
type tape []Array

const tapeAlignment = 64

func (t tape) add(name string, a Array) tape {
	a.tensor.Name, a.tensor.At = name, (t.bytes()+tapeAlignment-1)/tapeAlignment*tapeAlignment
	return append(t, a)
}

func (t tape) bytes() int64 {
	if len(t) == 0 {
		return 0
	}
	last := t[len(t)-1]
	return last.tensor.At + last.bytes()
}

func (t tape) tensors() []protocol.StateTensor {
	tensors := make([]protocol.StateTensor, len(t))
	for i, a := range t {
		tensors[i] = a.tensor
	}
	return tensors
}

// find returns the array at an offset, and the offset within that. No copy spans two.
func (t tape) find(offset uint64) (data []byte, within uint64) {
	a := t[sort.Search(len(t), func(i int) bool { return uint64(t[i].tensor.At) > offset })-1]
	return a.data, offset - uint64(a.tensor.At)
}
