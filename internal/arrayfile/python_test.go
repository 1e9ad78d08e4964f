package arrayfile_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/testkit"
)

var numpyTypes = strings.Fields("bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128")

func TestNumPyAndSafetensorsAgreeBothWays(t *testing.T) {
	folder := t.TempDir()
	peer := exec.CommandContext(t.Context(), testkit.Python(t, "numpy", "safetensors"), "testdata/peer.py", folder)
	peer.Stderr = t.Output()
	toPeer, err := peer.StdinPipe()
	require.NoError(t, err)
	fromPeer, err := peer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, peer.Start())
	t.Cleanup(func() { _ = peer.Wait() })
	require.True(t, bufio.NewScanner(fromPeer).Scan(), "it has written its files")

	for name, message := range map[string]string{
		"object.npy": "an object array", "structured.npy": "a structured array", "strings.npy": "strings",
		"datetime.npy": "datetime64", "archive.npz": "an .npz archive", "raw": "headerless",
	} {
		content, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		_, err = open(string(content), "")
		assert.ErrorContains(t, err, message)
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.in"))
	require.NoError(t, err)
	for _, path := range paths {
		convert(t, strings.TrimSuffix(path, "in"))
	}
	_, err = fmt.Fprintln(toPeer)
	require.NoError(t, err)
	require.NoError(t, peer.Wait())
}

func convert(t *testing.T, stem string) {
	content, err := os.ReadFile(stem + "in")
	require.NoError(t, err)
	f, err := open(string(content), "")
	require.NoError(t, err, stem)
	write := func(ending string, header, data []byte, err error) {
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(stem+ending, append(header, data...), 0o600))
	}
	for _, to := range numpyTypes {
		if arrayfile.Lossless(f.Type, to) {
			header, err := arrayfile.NpyHeader(arrayfile.Array{Type: to, Shape: f.Shape})
			assert.Zero(t, len(header)%64)
			half := f.Shape[0] / 2
			write(to+".npy", header, append(rows(t, f, 0, half, to), rows(t, f, half, f.Shape[0]-half, to)...), err)
		}
	}
	data := rows(t, f, 0, f.Shape[0], f.Type)
	if f.Type != "complex128" {
		header, err := arrayfile.SafetensorsHeader(f.Array, "rows")
		write("st", header, data, err)
	}
	text, err := arrayfile.AppendJSON(nil, f.Array, data)
	write("json", nil, text, err)
}
