// Package kernel does the element-wise arithmetic of reductions.
//
// Nodes with different processors must arrive at the same bits, so the SIMD and the portable
// code agree on every input, including those where IEEE 754 leaves a choice:
//
//   - Float16 and BFloat16 compute in float32 and round to nearest even, keeping subnormals.
//   - A result that is a NaN has all its bits set.
//   - Min and Max give NaN if either operand is one, and b if the operands compare equal.
//   - Integers wrap around.
package kernel

//go:generate go -C ../../../tools run ./kernelgen -out ../agents/collective/kernel/avx2_amd64.gen.s -go ../agents/collective/kernel/avx2_amd64.gen.go

// A SIMD kernel takes the whole vectors at the start of its operands and leaves the rest.
const vectorBytes = 32

// The SIMD kernels that this processor can run; nil where there is none.
var (
	simdReduce [typeCount][opCount]func(dst, a, b []byte)
	simdDivide [typeCount]func(data []byte, n int)
)

// Reduce sets dst[i] to op(a[i], b[i]). The slices hold the same whole number of elements, at
// any alignment. dst may be exactly a or exactly b, but must not otherwise overlap them.
func Reduce(op Op, t Type, dst, a, b []byte) {
	if len(a) != len(dst) || len(b) != len(dst) || len(dst)%t.Size() != 0 {
		panic("kernel: operands must hold the same whole number of elements")
	}
	done := 0
	if simd := simdReduce[t][op]; simd != nil {
		simd(dst, a, b)
		done = len(dst) - len(dst)%vectorBytes
	}
	portable[t].reduce(op, dst[done:], a[done:], b[done:])
}

// Divide divides every element by n, which is at least 1, to turn a sum into an average.
// Integers truncate toward zero, and Bool stays as it is.
func Divide(t Type, data []byte, n int) {
	if n < 1 || len(data)%t.Size() != 0 {
		panic("kernel: division needs whole elements and a positive divisor")
	}
	done := 0
	if simd := simdDivide[t]; simd != nil {
		simd(data, n)
		done = len(data) - len(data)%vectorBytes
	}
	portable[t].divide(data[done:], n)
}
