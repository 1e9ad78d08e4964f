package progress

import (
	"math"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
)

// Waits keeps the latest samples of whether a rank was waiting for others.
type Waits struct{ samples []bool }

// With this many samples a share is good to about 0.05.
const window = 100

// Add takes one more sample.
func (w *Waits) Add(waiting bool) {
	if w.samples = append(w.samples, waiting); len(w.samples) > window {
		w.samples = slices.Delete(w.samples, 0, 1)
	}
}

// Share returns the share of the samples in which it waited, or job.Unmeasured while there are too few.
func (w *Waits) Share() float64 {
	if len(w.samples) < window/2 {
		return job.Unmeasured
	}
	waiting := 0.0
	for _, sample := range w.samples {
		if sample {
			waiting++
		}
	}
	return math.Round(100*waiting/float64(len(w.samples))) / 100
}
