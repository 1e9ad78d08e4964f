package main

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/arrayfile"
)

func TestQueriesAreRead(t *testing.T) {
	npy := func(kind string, values any, shape ...int64) string {
		content, err := arrayfile.NpyHeader(arrayfile.Array{Type: kind, Shape: shape})
		require.NoError(t, err)
		content, err = binary.Append(content, binary.LittleEndian, values)
		require.NoError(t, err)
		name := filepath.Join(t.TempDir(), "queries.npy")
		require.NoError(t, os.WriteFile(name, content, 0o600))
		return name
	}
	for _, c := range []struct {
		vector, file string
		want         [][]float32
		refusal      string
	}{
		{vector: "-1, 0.5", want: [][]float32{{-1, 0.5}}},
		{file: npy("float32", []float32{1, 2, 3, 4}, 2, 2), want: [][]float32{{1, 2}, {3, 4}}},
		{file: npy("float64", []float64{1, 2}, 2), want: [][]float32{{1, 2}}},
		{file: npy("float32", []float32{}, 0, 2), want: [][]float32{}},
		{refusal: "give either"},
		{vector: "1,nan", refusal: "finite"},
		{vector: "1,", refusal: "finite"},
		{file: npy("float64", []float64{1, math.MaxFloat64}, 2, 1), refusal: "query 1 has the value +Inf"},
		{file: npy("float32", []float32{1}, 1, 1, 1), refusal: "a query in each row"},
		{file: npy("float32", []float32{}, 3, 0), refusal: "a query in each row"},
		{file: npy("float32", make([]float32, 2*maxQueryValues), maxQueryValues, 2), refusal: "fewer at a time"},
	} {
		got, err := chosenQueries(c.vector, c.file)
		if assert.Equal(t, c.want, got); c.refusal == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}
