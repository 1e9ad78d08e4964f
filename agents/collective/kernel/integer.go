package kernel

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func reduceIntegers[T integer](op Op, dst, a, b []byte) {
	out, x, y := elements[T](dst), elements[T](a), elements[T](b)
	switch op {
	case Sum:
		for i := range out {
			out[i] = x[i] + y[i]
		}
	case Product:
		for i := range out {
			out[i] = x[i] * y[i]
		}
	case Min:
		for i := range out {
			out[i] = min(x[i], y[i])
		}
	case Max:
		for i := range out {
			out[i] = max(x[i], y[i])
		}
	}
}

// divideIntegers computes in Wide because n may not fit in T.
func divideIntegers[T integer, Wide int64 | uint64](data []byte, n int) {
	values := elements[T](data)
	for i, v := range values {
		values[i] = T(Wide(v) / Wide(n))
	}
}

// reduceBools takes any byte but 0 for true, as NumPy does: the larger byte is then the "or" of
// the two, and the smaller their "and".
func reduceBools(op Op, dst, a, b []byte) {
	if op == Sum || op == Max {
		reduceIntegers[uint8](Max, dst, a, b)
	} else {
		reduceIntegers[uint8](Min, dst, a, b)
	}
}
