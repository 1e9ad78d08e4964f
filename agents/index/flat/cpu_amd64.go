package flat

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasF16C {
		best = avx2
	}
}

// The conversion kernels stop at the last whole vector, and say where.
var avx2 = &kernels{
	scans: map[Metric][2]scanFunc{
		InnerProduct: {avx2ScanInnerProductFull, avx2ScanInnerProductHalf},
		Cosine:       {avx2ScanCosineFull, avx2ScanCosineHalf},
		L2:           {avx2ScanL2Full, avx2ScanL2Half},
	},
	quantizers: [2]quantizeFunc{avx2QuantizeFull, avx2QuantizeHalf},
	sift:       avx2Sift,
	widen: func(values []float32, stored []byte) {
		done := avx2Widen(values, stored)
		widen(values[done:], stored[2*done:])
	},
	narrow: func(stored []byte, values []float32) {
		done := avx2Narrow(stored, values)
		narrow(stored[2*done:], values[done:])
	},
	skipBelow: func(values []float32, limit float32) int {
		done := avx2SkipBelow(values, limit)
		return done + skipBelow(values[done:], limit)
	},
}
