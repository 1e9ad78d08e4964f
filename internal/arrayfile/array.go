// Package arrayfile reads the rows of one array in a .npy or safetensors file,
// and writes arrays in those formats and as JSON.
package arrayfile

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Array is a type and a shape.
type Array struct {
	Type  string // NumPy's or PyTorch's name
	Shape []int64
}

// String is like "float32 (1000, 4)".
func (a Array) String() string { return a.Type + " " + tuple(a.Shape) }

// tuple spells a shape as Python does.
func tuple(shape []int64) string {
	lengths := make([]string, len(shape))
	for i, length := range shape {
		lengths[i] = strconv.FormatInt(length, 10)
	}
	if len(shape) == 1 {
		return "(" + lengths[0] + ",)"
	}
	return "(" + strings.Join(lengths, ", ") + ")"
}

// measure returns the array's type and its bytes. After it, no product of the lengths overflows.
func (a Array) measure() (element, int64, error) {
	e, known := elementNamed(a.Type)
	if !known {
		return e, 0, fmt.Errorf("the type %.40q is unknown", a.Type)
	}
	size, bound := e.bytes, e.bytes
	for _, length := range a.Shape {
		if length < 0 {
			return e, 0, fmt.Errorf("the shape %.200s has a negative length", tuple(a.Shape))
		}
		if length > math.MaxInt64/bound {
			return e, 0, fmt.Errorf("the size of the shape %.200s overflows", tuple(a.Shape))
		}
		size, bound = size*length, bound*max(length, 1)
	}
	return e, size, nil
}
