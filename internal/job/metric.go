package job

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// MaxMetricNameBytes bounds a metric's name, which must fit into an index's entry.
const MaxMetricNameBytes = 256

// OwnMetrics starts the names of what runners measure of each rank, with all its descendants.
const OwnMetrics = "rankyard/"

// What runners measure.
const (
	MetricCPU       = OwnMetrics + "cpu_cores"
	MetricMemory    = OwnMetrics + "memory_bytes"
	MetricGPU       = OwnMetrics + "gpu_share" // from 0 to 1, the mean of its GPUs
	MetricGPUMemory = OwnMetrics + "gpu_memory_bytes"
)

// UsersMetricName renames what a rank has logged if it would pass for what runners measure.
// To refuse it would end a training over a name.
func UsersMetricName(name string) string {
	if strings.HasPrefix(name, OwnMetrics) {
		return "user/" + name
	}
	return name
}

// Metrics is one call of ry.log.
type Metrics struct {
	Role   string            `json:"role"`
	Rank   int               `json:"rank"`
	Step   int64             `json:"step"`
	At     time.Time         `json:"at"`
	Values map[string]Number `json:"values"`
}

// Number is a float64 that JSON can carry even when a loss has diverged.
type Number float64

// MarshalJSON writes a number, or "NaN", "Infinity" or "-Infinity".
func (n Number) MarshalJSON() ([]byte, error) {
	switch value := float64(n); {
	case math.IsNaN(value):
		return []byte(`"NaN"`), nil
	case math.IsInf(value, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(value, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(value)
	}
}

// UnmarshalJSON reads what MarshalJSON writes. It refuses null, which would pass for 0.
func (n *Number) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == `"NaN"` || text == `"Infinity"` || text == `"-Infinity"` {
		text = text[1 : len(text)-1]
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf(`%.40s is not a float64, "NaN", "Infinity" or "-Infinity"`, data)
	}
	*n = Number(value)
	return nil
}
