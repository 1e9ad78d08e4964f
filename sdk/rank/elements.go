package rank

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Float16 holds the bits of an IEEE 754 half-precision number.
type Float16 uint16

// BFloat16 holds the upper 16 bits of a float32.
type BFloat16 uint16

// Element is what collectives carry slices of. Each is the NumPy or PyTorch type of the
// same name, and int and uint are those of their size.
type Element interface {
	~bool | ~float32 | ~float64 | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func typeName[T Element]() string {
	switch t := reflect.TypeFor[T](); {
	case t == reflect.TypeFor[Float16]():
		return "float16"
	case t == reflect.TypeFor[BFloat16]():
		return "bfloat16"
	case t.Kind() == reflect.Int || t.Kind() == reflect.Uint:
		return fmt.Sprint(t.Kind().String(), t.Bits())
	default:
		return t.Kind().String()
	}
}

func sizeOf[T Element]() int { return int(unsafe.Sizeof(*new(T))) }

func bytesOf[T Element](x []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*sizeOf[T]())
}

// typed completes a call with its type.
func typed[T Element](c protocol.Collective) protocol.Collective {
	c.Type, c.ItemBytes = typeName[T](), sizeOf[T]()
	return c
}
