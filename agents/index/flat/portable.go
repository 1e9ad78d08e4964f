package flat

var portable = &kernels{
	scans: map[Metric][2]scanFunc{
		InnerProduct: {portableScan(InnerProduct, false), portableScan(InnerProduct, true)},
		Cosine:       {portableScan(Cosine, false), portableScan(Cosine, true)},
		L2:           {portableScan(L2, false), portableScan(L2, true)},
	},
	widen:     widen,
	narrow:    narrow,
	skipBelow: skipBelow,
}

// portableScan defines the scores, rounding included: element i goes to sum i%lanes, and the sums
// are added as a balanced tree. Every kernel set gives these bits, so ties also hold between nodes
// with different processors.
func portableScan(metric Metric, half bool) scanFunc {
	sign, size, squared, cosine := float32(metric.order()), elementBytes(half), metric == L2, metric == Cosine
	return func(passed []uint32, scores, query []float32, rows []byte, norms []float32,
		dim, groups int, queryNorm, bound float32, _, _ uintptr,
	) int {
		var wide [32 * lanes]float32
		count := 0
		for group := range groups {
			var mask uint32
			for i := range groupRows {
				row := group*groupRows + i
				var s [lanes]float32
				for at := 0; at < dim; at += len(wide) {
					n := min(len(wide), dim-at)
					stored, values := rows[(row*dim+at)*size:][:n*size], wide[:roundUp(n, lanes)]
					switch {
					case half:
						widen(values, stored)
						clear(values[n:])
					case n < len(values):
						clear(values[copy(values, view[float32](stored)):])
					default:
						values = view[float32](stored)
					}
					if squared {
						addSquaredDifferences(&s, query[at:], values)
					} else {
						addProducts(&s, query[at:], values)
					}
				}
				score := ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
				if cosine {
					score = score / norms[row] / queryNorm
				}
				if !(score*sign < bound*sign) {
					scores[count*lanes+i] = score
					mask |= 1 << i
				}
			}
			if mask != 0 {
				passed[count] = uint32(group)<<16 | mask
				count++
			}
		}
		return count
	}
}

// The sums are variables so that they stay in registers. The conversions forbid fused multiply-adds.
func addProducts(s *[lanes]float32, query, row []float32) {
	s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
	for i := 0; i < len(row); i += lanes {
		q, v := (*[lanes]float32)(query[i:i+lanes]), (*[lanes]float32)(row[i:i+lanes])
		s0, s1, s2, s3 = s0+float32(q[0]*v[0]), s1+float32(q[1]*v[1]), s2+float32(q[2]*v[2]), s3+float32(q[3]*v[3])
		s4, s5, s6, s7 = s4+float32(q[4]*v[4]), s5+float32(q[5]*v[5]), s6+float32(q[6]*v[6]), s7+float32(q[7]*v[7])
	}
	*s = [lanes]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func addSquaredDifferences(s *[lanes]float32, query, row []float32) {
	s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
	for i := 0; i < len(row); i += lanes {
		q, v := (*[lanes]float32)(query[i:i+lanes]), (*[lanes]float32)(row[i:i+lanes])
		s0, s1, s2, s3 = s0+square(q[0]-v[0]), s1+square(q[1]-v[1]), s2+square(q[2]-v[2]), s3+square(q[3]-v[3])
		s4, s5, s6, s7 = s4+square(q[4]-v[4]), s5+square(q[5]-v[5]), s6+square(q[6]-v[6]), s7+square(q[7]-v[7])
	}
	*s = [lanes]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

func square(v float32) float32 { return float32(v * v) }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
