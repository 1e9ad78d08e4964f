//go:build linux

package tensor

import (
	"fmt"
	"math"

	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// rule is a sparse optimizer. It computes in float64, and stores float32.
type rule struct {
	moments, counters int // its state for a row: so many rows of float32, and then so many int64
	apply             func(u protocol.SparseUpdate, gradient []float64, weight []float32, state [][]byte)
}

var rules = map[string]rule{"sgd": {0, 0, sgd}, "adagrad": {1, 0, adagrad}, "adam": {2, 1, adam}}

func checkRule(u protocol.SparseUpdate) error {
	switch _, known := rules[u.Rule]; {
	case !known:
		return fmt.Errorf("an optimizer is sgd, adagrad or adam, not %q", u.Rule)
	case u.Rate < 0:
		return fmt.Errorf("the learning rate is negative: %g", u.Rate)
	case u.Rule != "sgd" && u.Eps <= 0:
		return fmt.Errorf("eps must be above 0, not %g", u.Eps)
	case min(u.Beta1, u.Beta2) < 0 || max(u.Beta1, u.Beta2) >= 1:
		return fmt.Errorf("betas are from 0 to below 1, not %g and %g", u.Beta1, u.Beta2)
	}
	return nil
}

func sgd(u protocol.SparseUpdate, gradient []float64, weight []float32, _ [][]byte) {
	for i, g := range gradient {
		weight[i] = float32(float64(weight[i]) - u.Rate*g)
	}
}

func adagrad(u protocol.SparseUpdate, gradient []float64, weight []float32, state [][]byte) {
	squares := memory.As[float32](state[0])
	for i, g := range gradient {
		sum := float64(squares[i]) + g*g
		squares[i], weight[i] = float32(sum), float32(float64(weight[i])-u.Rate*g/(math.Sqrt(sum)+u.Eps))
	}
}

func adam(u protocol.SparseUpdate, gradient []float64, weight []float32, state [][]byte) {
	means, squares, steps := memory.As[float32](state[0]), memory.As[float32](state[1]), &memory.As[int64](state[2])[0]
	*steps++
	rate, unbias := u.Rate/(1-math.Pow(u.Beta1, float64(*steps))), 1/(1-math.Pow(u.Beta2, float64(*steps)))
	for i, g := range gradient {
		mean, square := u.Beta1*float64(means[i])+(1-u.Beta1)*g, u.Beta2*float64(squares[i])+(1-u.Beta2)*g*g
		means[i], squares[i] = float32(mean), float32(square)
		weight[i] = float32(float64(weight[i]) - rate*mean/(math.Sqrt(square*unbias)+u.Eps))
	}
}
