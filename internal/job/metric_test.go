package job

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNumbersSurviveJSON(t *testing.T) {
	for text, value := range map[string]float64{
		`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1), `-0`: math.Copysign(0, -1),
		`0.1`: 0.1, `5e-324`: math.SmallestNonzeroFloat64, `1.7976931348623157e+308`: math.MaxFloat64,
	} {
		encoded, err := json.Marshal(Number(value))
		require.NoError(t, err)
		assert.Equal(t, text, string(encoded))
		var decoded Number
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		assert.Equal(t, math.Float64bits(value), math.Float64bits(float64(decoded)), text)
	}
	for _, text := range []string{`null`, `true`, `"1"`, `"inf"`, `1e999`, `[1]`} {
		assert.Error(t, json.Unmarshal([]byte(text), new(Number)), text)
	}
}
