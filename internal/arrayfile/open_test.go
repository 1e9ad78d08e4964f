package arrayfile_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/arrayfile"
)

func open(content, key string) (*arrayfile.File, error) {
	return arrayfile.Open(strings.NewReader(content), int64(len(content)), key)
}

func withHeader(header string, dataBytes int) string {
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))) + header + strings.Repeat("\x01", dataBytes)
}

func npy(descr, fortran, shape string, dataBytes int) string {
	return withHeader(fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape), dataBytes)
}

func safe(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

var two = safe(`{"b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"a":{"dtype":"F8_E5M2","shape":[2],"data_offsets":[1,3]}}`, "xyz")

var accepted = [][2]string{
	{npy("<f4", "False", "(3L, 2L)", 24), "float32 (3, 2)"},
	{npy(">c8", "True", "(2,1,3,)", 48), "complex64 (2, 1, 3)"},
	{npy("?", "False", "()", 1), "bool ()"},
	{npy("int16", "True", "(0, 4)", 0), "int16 (0, 4)"},
	{withHeader(`{"shape":(2,),u'fortran_order':False,"descr":u"=u2"}`+strings.Repeat(" ", 5000), 4), "uint16 (2,)"},
	{safe(" {\n"+`"w":{"dtype":"BF16","shape":[1,1],"data_offsets":[0,2]}}`, "xy"), "bfloat16 (1, 1)"},
}

var refused = [][2]string{
	{"", "it is empty"},
	{"\x93NUM", "cut short"},
	{npy("<f4", "False", "(2,)", 8)[:30], "its header alone needs"},
	{npy("<f4", "False", "(2,)", 7), "7 bytes of data, and float32 (2,) needs 8"},
	{npy("<f4", "False", "(2,)", 9), "goes on after its array, from byte"},
	{strings.Repeat(npy("<f4", "False", "(2,)", 8), 2), "several numpy.save calls"},
	{"\x93NUMPY\x04\x00\x00\x00\x00\x00", "version 4.0"},
	{npy("<f4", "False", "(4294967296, 4294967296)", 0), "overflows"},
	{npy("<f4", "False", "(0, 4294967296, 4294967296)", 0), "overflows"},
	{npy("|u1", "False", "(99999999999999999999,)", 0), "overflows"},
	{npy("<f4", "False", "(-1,)", 0), "not a tuple"},
	{npy("<f4", "False", "(1)", 4), "not a tuple"},
	{npy("<f4", "None", "(1,)", 4), "not a dictionary"},
	{npy("<f4", "False", "(1,), 'shape': (1,)", 4), "not a dictionary"},
	{npy("", "False", "(1,)", 4), "not a dictionary"},
	{npy("<f16", "False", "(1,)", 16), "longdouble"},
	{npy("<V2", "False", "(1,)", 2), "use safetensors"},
	{npy("<i3", "False", "(1,)", 3), `unknown type "i3"`},
	{two, `a key must pick one: "a", "b"`},
	{two[:len(two)-1], "cut short"},
	{safe("{}", ""), "no tensors"},
	{"PK\x03\x04archive/data.pkl", "torch.save"},
	{"\x1f\x8b\x08\x00", "gzip"},
	{"\x80\x04\x95\x00", "a pickle"},
	{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
	{"<!DOCTYPE html>", "a web page"},
	{strings.Repeat("\x00", 64), "headerless"},
	{safe("{", "\x00\x00\x00\x00\x00\x00\x00"), "headerless"}, // the int64s 1 and 123
}

func TestOpenAcceptsWhatTheFormatsAllow(t *testing.T) {
	for _, c := range accepted {
		f, err := open(c[0], "")
		require.NoError(t, err, c[1])
		assert.Equal(t, c[1], f.String())
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	for _, c := range refused {
		_, err := open(c[0], "")
		assert.ErrorContains(t, err, c[1], "%q", c[0])
	}
}

func TestAKeyPicksATensor(t *testing.T) {
	f, err := open(two, "a")
	require.NoError(t, err)
	assert.Equal(t, "z", string(rows(t, f, 1, 1, "float8_e5m2")))
	_, err = open(two, "c")
	assert.EqualError(t, err, `it has no tensor "c", only "a", "b"`)
	_, err = open(accepted[0][0], "ignored")
	assert.NoError(t, err)
}

func FuzzOpen(f *testing.F) {
	for _, c := range append(accepted, refused...) {
		f.Add(c[0], uint8(0))
		if end := strings.LastIndex(c[0], "}") + 1; end > 10 {
			f.Add(c[0][10:end], uint8(strings.Count(c[0][end:], "\x01")))
		}
	}
	f.Fuzz(func(t *testing.T, text string, dataBytes uint8) {
		for _, content := range []string{text, withHeader(text, int(dataBytes))} {
			if file, err := open(content, ""); err == nil && len(file.Shape) > 0 {
				require.Less(t, len(rows(t, file, 0, file.Shape[0], file.Type)), len(content))
			}
		}
	})
}
