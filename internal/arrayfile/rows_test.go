package arrayfile_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/arrayfile"
)

func rows(t *testing.T, f *arrayfile.File, first, count int64, typeName string) []byte {
	size, known := arrayfile.ItemBytes(typeName)
	require.True(t, known)
	for _, length := range f.Shape[1:] {
		size *= length
	}
	into := bytes.Repeat([]byte{0xaa}, int(size*count)) // as a reused buffer is, not clear
	require.NoError(t, f.ReadRows(into, first, count, typeName))
	return into
}

type counter struct {
	io.ReaderAt
	calls, largest int
}

func (c *counter) ReadAt(into []byte, at int64) (int, error) {
	c.calls, c.largest = c.calls+1, max(c.largest, len(into))
	return c.ReaderAt.ReadAt(into, at)
}

func TestFortranOrderTakesFewReadsAndLittleMemory(t *testing.T) {
	for _, c := range []struct{ rows, columns, first, count, calls int64 }{
		{100, 7, 98, 2, 1},
		{100_000, 3, 5, 10, 3},
		{10, 60_000, 9, 1, 3},
		{100_000, 4, 0, 100_000, 1},
	} {
		content := []byte(npy(">u4", "True", fmt.Sprintf("(%d, %d)", c.rows, c.columns), 0))
		for i := range c.rows * c.columns {
			content = binary.BigEndian.AppendUint32(content, uint32(i%c.rows*c.columns+i/c.rows))
		}
		var want []byte
		for i := range c.count * c.columns {
			want = binary.LittleEndian.AppendUint32(want, uint32(c.first*c.columns+i))
		}
		file := &counter{ReaderAt: bytes.NewReader(content)}
		f, err := arrayfile.Open(file, int64(len(content)), "")
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, rows(t, f, c.first, c.count, "uint32")), c)
		assert.EqualValues(t, 1+c.calls, file.calls, c)
		assert.LessOrEqual(t, file.largest, max(2*len(want), 1<<20), c)
	}
}

func TestReadRowsRefusesWhatItCannotDo(t *testing.T) {
	content := npy("<i2", "False", "(3, 2)", 12)
	file := strings.NewReader(content)
	f, err := arrayfile.Open(file, file.Size(), "")
	require.NoError(t, err)
	into := make([]byte, 4)
	assert.ErrorContains(t, f.ReadRows(into, 3, 1, "int16"), "it has 3 rows")
	assert.ErrorContains(t, f.ReadRows(into, -1, 1, "int16"), "it has 3 rows")
	assert.ErrorContains(t, f.ReadRows(into, 0, 1, "float16"), "without loss")
	assert.ErrorContains(t, f.ReadRows(into, 0, 2, "int16"), "the buffer has 4")
	file.Reset(content[:len(content)-1])
	assert.ErrorContains(t, f.ReadRows(into, 2, 1, "int16"), "cut short")

	f, err = open(npy("<i4", "False", "()", 4), "")
	require.NoError(t, err)
	assert.ErrorContains(t, f.ReadRows(into, 0, 1, "int32"), "no rows")
}

func TestLossless(t *testing.T) {
	const wide = " float32 float64 complex64 complex128"
	all := append(strings.Fields("bfloat16 float8_e5m2 float8_e4m3fn text"), numpyTypes...)
	for from, want := range map[string]string{
		"bool":        "bfloat16 " + strings.Join(numpyTypes, " "),
		"int8":        "int8 int16 int32 int64 float16 bfloat16" + wide,
		"uint8":       "uint8 uint16 uint32 uint64 int16 int32 int64 float16 bfloat16" + wide,
		"int16":       "int16 int32 int64" + wide,
		"uint16":      "uint16 uint32 uint64 int32 int64" + wide,
		"int32":       "int32 int64 float64 complex128",
		"uint32":      "uint32 uint64 int64 float64 complex128",
		"int64":       "int64",
		"uint64":      "uint64",
		"float16":     "float16" + wide,
		"bfloat16":    "bfloat16" + wide,
		"float32":     wide,
		"float64":     "float64 complex128",
		"complex64":   "complex64 complex128",
		"complex128":  "complex128",
		"float8_e5m2": "float8_e5m2",
		"text":        "",
	} {
		var got []string
		for _, to := range all {
			if arrayfile.Lossless(from, to) {
				got = append(got, to)
			}
		}
		assert.ElementsMatch(t, strings.Fields(want), got, from)
	}
}

func TestBfloat16WidensBothWays(t *testing.T) {
	f, err := open(npy("|i1", "False", "(3,)", 0)+"\x80\x00\x7f", "")
	require.NoError(t, err)
	halves := rows(t, f, 0, 3, "bfloat16")
	assert.Equal(t, "\x00\xc3\x00\x00\xfe\x42", string(halves))

	header, err := arrayfile.SafetensorsHeader(arrayfile.Array{Type: "bfloat16", Shape: f.Shape}, "w")
	require.NoError(t, err)
	again, err := open(string(header)+string(halves), "w")
	require.NoError(t, err)
	assert.Equal(t, rows(t, f, 0, 3, "complex64"), rows(t, again, 0, 3, "complex64"))
}
