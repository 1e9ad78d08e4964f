package filetool_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/stored/filetool"
	"github.com/rankyard/rankyard/internal/stored/storedtest"
	"github.com/rankyard/rankyard/internal/testkit"
)

func TestTheSafetensorsPackageAgreesBothWays(t *testing.T) {
	folder := t.TempDir()
	peer := exec.CommandContext(t.Context(), testkit.Python(t, "torch", "safetensors"), "testdata/peer.py", folder, "../testdata/version-1/7")
	peer.Stderr = t.Output()
	toPeer, err := peer.StdinPipe()
	require.NoError(t, err)
	fromPeer, err := peer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, peer.Start())
	t.Cleanup(func() { _ = peer.Wait() })
	require.True(t, bufio.NewScanner(fromPeer).Scan(), "it has written its files")

	for name, message := range map[string]string{"tied": "", "typed": "", "zip": "as torch.save writes", "pickle": "it is a pickle"} {
		file := filepath.Join(folder, name)
		path := pathOf(storedtest.Folder(t, file+".checkpoint"))
		_, err := filetool.Import(t.Context(), file, path, "model", 0, &watcher{})
		if message != "" {
			assert.ErrorContains(t, err, message)
			continue
		}
		require.NoError(t, err)
		_, err = filetool.Export(t.Context(), path, file+".out", filetool.Choice{}, &watcher{})
		require.NoError(t, err)
	}
	_, err = fmt.Fprintln(toPeer)
	require.NoError(t, err)
	require.NoError(t, peer.Wait())
}
