package flat

//go:generate go -C ../../../tools run ./flatgen -out ../agents/index/flat/avx2_amd64.gen.s -go ../agents/index/flat/avx2_amd64.gen.go

const (
	lanes        = 8  // The running sums in a score.
	groupRows    = 6  // The rows that a kernel works on at once.
	panelQueries = 16 // The queries that sift works on at once.
)

// kernels are the inner loops for one instruction set.
//
// Scan and sift go through one or more groups of rows. For each that passes they append
// group<<16|mask to passed, and they return how many did. They and the quantizers prefetch from
// the address ahead, in a step of pace bytes for every two vectors of elements.
type kernels struct {
	// scans has a kernel for float32 and one for float16.
	scans map[Metric][2]scanFunc
	// quantizers, likewise, scale one row for each norm by length/max(norm, shortest) and round it,
	// into rows of an even width. They read and write up to two vectors too many.
	quantizers [2]quantizeFunc
	// sift, if there is one, multiplies quantized rows by a panel of queries. Bit q of the mask says
	// that some row of the group is within query q's limits.
	sift func(passed []uint32, panel, rows []int16, limits, norms []float32, pairs, groups int, ahead, pace uintptr) int

	widen  func(values []float32, stored []byte)
	narrow func(stored []byte, values []float32)
	// skipBelow counts the leading values whose magnitude is below limit.
	skipBelow func(values []float32, limit float32) int
}

// A scanFunc passes the rows, as bits of the mask, whose score is not worse than bound, and appends
// a vector of scores for each group that has one. The query is padded with zeros to whole vectors.
// It may read up to a vector past the last row and the last norm.
type scanFunc func(passed []uint32, scores, query []float32, rows []byte, norms []float32,
	dim, groups int, queryNorm, bound float32, ahead, pace uintptr) int

type quantizeFunc func(into []int16, rows []byte, norms []float32, dim int, length, shortest float32, ahead, pace uintptr)

func unpack(passed uint32) (group int, mask uint16) { return int(passed >> 16), uint16(passed) }

// best is the fastest set that this processor runs.
var best = portable
