package arrayfile_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/job"
)

func array(typeName string, shape ...int64) arrayfile.Array {
	return arrayfile.Array{Type: typeName, Shape: shape}
}

func TestWritersNameWhatTheyCannotHold(t *testing.T) {
	failure := func(_ []byte, err error) error { return err }
	for message, err := range map[string]error{
		"NumPy lacks; use safetensors": failure(arrayfile.NpyHeader(array("bfloat16", 1))),
		"cannot hold float8_e5m2":      failure(arrayfile.NpyHeader(array("float8_e5m2", 1))),
		"65 axes":                      failure(arrayfile.NpyHeader(array("int8", make([]int64, 65)...))),
		"negative":                     failure(arrayfile.NpyHeader(array("int8", -1))),
		"complex128; use .npy":         failure(arrayfile.SafetensorsHeader(array("complex128", 1), "w")),
		`named "__metadata__"`:         failure(arrayfile.SafetensorsHeader(array("int8", 1), "__metadata__")),
		`"text" is unknown`:            failure(arrayfile.SafetensorsHeader(array("text", 1), "w")),
		"cannot be written as JSON":    failure(arrayfile.AppendJSON(nil, array("float8_e5m2", 1), []byte{0})),
		"takes 2 bytes, not 1":         failure(arrayfile.AppendJSON(nil, array("int16", 1), []byte{0})),
	} {
		assert.ErrorContains(t, err, message)
	}
}

func TestJSONOfBfloat16IsShortest(t *testing.T) {
	text, err := arrayfile.AppendJSON([]byte("x="), array("bfloat16", 2, 3), []byte("\xcd\x3d\x49\xc0\x00\x80\x7f\x7f\x01\x00\x80\x3f"))
	require.NoError(t, err)
	assert.Equal(t, "x=[[0.1,-3.14,-0],[3.39e+38,9e-41,1]]", string(text))
}

func TestJSONSpellsNonNumbersAsMetricsDo(t *testing.T) {
	for data, value := range map[string]float64{"\x00\x7e": math.NaN(), "\x00\x7c": math.Inf(1), "\x00\xfc": math.Inf(-1)} {
		want, err := job.Number(value).MarshalJSON()
		require.NoError(t, err)
		got, err := arrayfile.AppendJSON(nil, array("float16"), []byte(data))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
