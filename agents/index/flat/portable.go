package flat

// lanes is the number of running sums in a score.
const lanes = 8

// dot and distance define the scores, rounding included: element i goes to sum i%lanes, and the
// conversions forbid fused multiply-adds. Every kernel set gives these bits, so ties also hold
// between nodes with different processors.
func dot(a, b []float32) float32 {
	var s [lanes]float32
	for i, x := range a {
		s[i%lanes] += float32(x * b[i])
	}
	return total(&s)
}

func distance(a, b []float32) float32 {
	var s [lanes]float32
	for i, x := range a {
		d := x - b[i]
		s[i%lanes] += float32(d * d)
	}
	return total(&s)
}

func total(s *[lanes]float32) float32 {
	return ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
}
