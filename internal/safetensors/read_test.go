package safetensors_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/safetensors"
)

func file(header string, dataBytes int) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x01", dataBytes)
}

func one(fields string, dataBytes int) string { return file(`{"a":{`+fields+`}}`, dataBytes) }

func read(content string) (safetensors.Header, error) {
	return safetensors.Read(strings.NewReader(content), int64(len(content)))
}

const pair = `"dtype":"I16","shape":[2],"data_offsets":[0,4]`

var accepted = []string{
	file(`{}`, 0),
	file(" {\"__metadata__\":null}\n ", 0),
	one(pair+`,"unknown":[1]`, 4),
	one(`"dtype":"F64","shape":[ ],"data_offsets":[ 0 , 8 ]`, 8),
	file(`{"a":{`+pair+`},"z":{"dtype":"U8","shape":[0,9],"data_offsets":[0,0]},"__metadata__":{"format":"pt"}}`, 4),
	file(`{}`+strings.Repeat(" ", 0x0280-2), 0), // its length looks like a pickle's start
	file(`{}`+strings.Repeat(" ", '{'-2), 0),
}

var refused = [][2]string{
	{"", "it is empty"},
	{"\x02\x00\x00", "cut short"},
	{one(pair, 4)[:20], "its header alone needs"},
	{file(`{}`+strings.Repeat(" ", 0x0280-2), 0)[:100], "cut short"},
	{one(pair, 3), `within the tensor "a"`},
	{one(pair, 5), "goes on after its last tensor"},
	{"\x01\xe1\xf5\x05\x00\x00\x00\x00{}", "the limit is 100000000"},
	{strings.Repeat("\xff", 16), "the limit is"},
	{file("", 0), "not JSON"},
	{file("{}\x00", 0), "not JSON"},
	{file("{}{}", 0), "not JSON"},
	{file("[]", 0), "not a JSON object"},
	{file("{\"\xff\":1}", 0), "not UTF-8"},
	{file(`{"a":null}`, 0), `"a" is not a JSON object`},
	{file(`{"a":{`+pair+`},"\u0061":{`+pair+`}}`, 4), `key "a" twice`},
	{one(pair+`,"shape":[2]`, 4), `key "shape" twice`},
	{file(`{"a":{`+pair+`},"b":{`+pair+`}}`, 4), `"a" and "b" overlap`},
	{one(`"dtype":"U8","shape":[1],"data_offsets":[1,2]`, 2), `gap before the tensor "a"`},
	{one(`"dtype":"U8","shape":[1],"data_offsets":[1,0]`, 1), "needs data_offsets"},
	{one(`"dtype":"U8","shape":[1],"data_offsets":[0,1,1]`, 1), "needs data_offsets"},
	{one(`"dtype":"U8","shape":[2],"data_offsets":[0,1]`, 1), "type and shape need 2"},
	{one(`"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]`, 0), "overflows"},
	{one(`"dtype":"U8","shape":[9223372036854775807],"data_offsets":[0,9223372036854775807]`, 0), "cut short"},
	{one(`"dtype":"U8","shape":[-1],"data_offsets":[0,0]`, 0), "needs a shape"},
	{one(`"dtype":"U8","shape":[null],"data_offsets":[0,0]`, 0), "needs a shape"},
	{one(`"dtype":"U8","data_offsets":[0,1]`, 1), "needs a shape"},
	{one(`"DTYPE":"U8","shape":[],"data_offsets":[0,1]`, 1), "has no dtype"},
	{one(`"dtype":"F128","shape":[],"data_offsets":[0,16]`, 16), `unknown type "F128"`},
	{one(`"dtype":"F4","shape":[2],"data_offsets":[0,1]`, 1), "smaller than a byte"},
	{file(`{"__metadata__":{"step":1}}`, 0), `"step" that is not a string`},
	{file(`{"__metadata__":[]}`, 0), "metadata is not a JSON object"},
	{"PK\x03\x04\x00\x00\x08\x08\x00\x00", "as torch.save writes"},
	{"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "a pickle"},
	{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
	{"<!DOCTYPE html>", "a web page"},
	{"GGUF\x03\x00\x00\x00", "a GGUF file"},
	{`{"weight_map": {}}`, "it is JSON"},
}

func TestReadAcceptsWhatTheFormatAllows(t *testing.T) {
	for _, content := range accepted {
		_, err := read(content)
		assert.NoError(t, err, "%q", content)
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	for _, c := range refused {
		_, err := read(c[0])
		assert.ErrorContains(t, err, c[1], "%q", c[0])
	}
}

func FuzzRead(f *testing.F) {
	add := func(content string) {
		f.Add(content, uint8(0))
		if end := strings.LastIndex(content, "}") + 1; end > 8 {
			f.Add(content[8:end], uint8(len(content)-end))
		}
	}
	for _, content := range accepted {
		add(content)
	}
	for _, c := range refused {
		add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string, dataBytes uint8) {
		_, _ = read(text)
		header, err := read(file(text, int(dataBytes)))
		if err != nil {
			return
		}
		end := int64(8 + len(text))
		for _, tensor := range header.Tensors {
			require.Equal(t, end, tensor.At)
			end += tensor.Bytes()
		}
		require.EqualValues(t, 8+len(text)+int(dataBytes), end)

		laid, size := safetensors.Lay(header.Tensors, header.Metadata)
		again, err := safetensors.Read(bytes.NewReader(append(laid, make([]byte, dataBytes)...)), size)
		require.NoError(t, err)
		require.ElementsMatch(t, header.Tensors, again.Tensors)
		for _, tensor := range again.Tensors {
			require.Zero(t, tensor.At%tensor.Type.Bytes)
		}
	})
}
