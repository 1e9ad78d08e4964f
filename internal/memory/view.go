package memory

import "unsafe"

// As reinterprets numbers in place. They must be aligned. Nodes are little-endian, as all formats are.
func As[To, From byte | int64 | float32](from []From) []To {
	size := len(from) * int(unsafe.Sizeof(From(0))) / int(unsafe.Sizeof(To(0)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size)
}
