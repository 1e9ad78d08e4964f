package kernel

import "unsafe"

// portable defines the results that the SIMD kernels have to match.
var portable = [typeCount]struct {
	reduce func(op Op, dst, a, b []byte)
	divide func(data []byte, n int)
}{
	Float16:  {float16.reduce, float16.divide},
	BFloat16: {bfloat16.reduce, bfloat16.divide},
	Float32:  {reduceFloats[float32], divideFloats[float32]},
	Float64:  {reduceFloats[float64], divideFloats[float64]},
	Int8:     {reduceIntegers[int8], divideIntegers[int8, int64]},
	Int16:    {reduceIntegers[int16], divideIntegers[int16, int64]},
	Int32:    {reduceIntegers[int32], divideIntegers[int32, int64]},
	Int64:    {reduceIntegers[int64], divideIntegers[int64, int64]},
	Uint8:    {reduceIntegers[uint8], divideIntegers[uint8, uint64]},
	Uint16:   {reduceIntegers[uint16], divideIntegers[uint16, uint64]},
	Uint32:   {reduceIntegers[uint32], divideIntegers[uint32, uint64]},
	Uint64:   {reduceIntegers[uint64], divideIntegers[uint64, uint64]},
	Bool:     {reduceBools, func([]byte, int) {}},
}

// elements views bytes as numbers. Both amd64 and arm64 load and store those at any alignment.
func elements[T integer | float](data []byte) []T {
	count := len(data) / int(unsafe.Sizeof(T(0)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), count)
}
