package bundle

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	testkit.WriteFiles(t, folder, files)
	return folder
}

func pack(t *testing.T, folder string) (*bytes.Buffer, string) {
	listing, err := List(folder)
	require.NoError(t, err)
	var packed bytes.Buffer
	digest, err := listing.Pack(&packed)
	require.NoError(t, err)
	return &packed, digest
}

func filesIn(t *testing.T, folder string, skip ...string) (files []string) {
	listing, err := List(folder, skip...)
	require.NoError(t, err)
	for _, e := range listing.entries {
		if !e.mode.IsDir() {
			files = append(files, e.path)
		}
	}
	return files
}

func TestRoundTrip(t *testing.T) {
	deep := strings.Repeat("données d'été/", 20) + "a b.txt"
	source := folderOf(t, map[string]string{"run.sh": "#!/bin/sh\n", "empty": "", deep: "deep"})
	require.NoError(t, os.Mkdir(filepath.Join(source, "out"), 0o755))
	require.NoError(t, os.Symlink(filepath.Join(source, "run.sh"), filepath.Join(source, "out/inside")))
	require.NoError(t, os.Symlink("/mnt/data", filepath.Join(source, "data")))
	packed, _ := pack(t, source)

	copied := t.TempDir()
	require.NoError(t, Unpack(packed, copied))
	assert.Equal(t, filesIn(t, source), filesIn(t, copied))
	content, err := os.ReadFile(filepath.Join(copied, deep))
	require.NoError(t, err)
	assert.Equal(t, "deep", string(content))
	assert.NoError(t, exec.Command(filepath.Join(copied, "run.sh")).Run())
	for link, want := range map[string]string{"out/inside": "../run.sh", "data": "/mnt/data"} {
		target, _ := os.Readlink(filepath.Join(copied, link))
		assert.Equal(t, want, target)
	}
}

func TestTheDigestDependsOnContentAlone(t *testing.T) {
	files := map[string]string{"a.py": "print(1)", "lib/b.py": ""}
	_, first := pack(t, folderOf(t, files))
	elsewhere := folderOf(t, files)
	require.NoError(t, os.Chtimes(filepath.Join(elsewhere, "a.py"), time.Unix(1, 0), time.Unix(1, 0)))
	_, second := pack(t, elsewhere)
	files["a.py"] = "print(2)"
	_, edited := pack(t, folderOf(t, files))
	assert.Equal(t, first, second)
	assert.NotEqual(t, first, edited)
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	files := map[string]string{
		".gitignore":             "\uFEFF*.log\r\n!keep.log\n/top.txt\nbuild/\ndata/*\n!data/small\n# note\n\\#hash\ntrail  \nruns/**\n!runs/README\n**/cache/*.bin\na/**/z\n[0-9]?.tmp\n{x,y}\nproject/secret\n",
		"project/.gitignore":     "!debug.log\n/local\n*.pt\n",
		"project/sub/.gitignore": "*\n!*.py\n",
	}
	for _, base := range []string{"", "project/", "project/sub/"} {
		for name := range strings.FieldsSeq(`a.log keep.log debug.log top.txt build/x deep/build data/big data/small #hash trail runs/1/x runs/README
			q/cache/x.bin cache/y.bin a/z a/b/c/z 12.tmp 123.tmp x {x,y} secret local m.pt m.py excluded`) {
			files[base+name] = ""
		}
	}
	top := folderOf(t, files)
	git := func(folder string, args ...string) string {
		command := exec.Command("git", append([]string{"-c", "core.excludesFile=", "-C", folder}, args...)...)
		output, err := command.Output()
		require.NoError(t, err)
		return string(output)
	}
	git(top, "init")
	testkit.WriteFiles(t, top, map[string]string{".git/info/exclude": "excluded\n"})
	for _, folder := range []string{top, filepath.Join(top, "project")} {
		assert.ElementsMatch(t, strings.Fields(git(folder, "ls-files", "--others", "--exclude-standard")), filesIn(t, folder))
	}
	assert.Equal(t, []string{"x"}, filesIn(t, filepath.Join(top, "build")), "an ignored folder can itself be shipped")
}

func TestOwnIgnoreFileAndToolsFolders(t *testing.T) {
	folder := folderOf(t, map[string]string{
		".gitignore": "*.yaml\ndata\n", ".rankyardignore": "!secret.yaml\nnotes\n.*ignore\n",
		"secret.yaml": "", "other.yaml": "", "notes": "", "data/x": "", "train.py": "",
		"__pycache__/a.pyc": "", "env/pyvenv.cfg": "", "conda/conda-meta/history": "", "home/login.json": "",
	})
	assert.Equal(t, []string{"secret.yaml", "train.py"}, filesIn(t, folder, filepath.Join(folder, "home")))
	listing, err := List(folder)
	require.NoError(t, err)
	assert.Equal(t, []string{".gitignore", ".rankyardignore", "data", "notes", "other.yaml"}, listing.LeftOut)
}

func TestTooLargeNamesTheLargestFiles(t *testing.T) {
	folder := folderOf(t, map[string]string{"data/a.bin": "", "model.pt": "", "train.py": "x"})
	require.NoError(t, os.Truncate(filepath.Join(folder, "data/a.bin"), 100<<20))
	require.NoError(t, os.Truncate(filepath.Join(folder, "model.pt"), 200<<20))
	listing, err := List(folder)
	require.NoError(t, err)
	_, err = listing.Pack(io.Discard)
	assert.ErrorContains(t, err, "holds 300 MiB, and at most 256 MiB can be shipped. The largest files:\n   200 MiB  model.pt\n   100 MiB  data/a.bin\n")
}

func TestUnpackingStaysInsideItsFolder(t *testing.T) {
	outside := t.TempDir()
	file := func(name string) *tar.Header { return &tar.Header{Typeflag: tar.TypeReg, Name: name} }
	link := func(kind byte, name, target string) *tar.Header {
		return &tar.Header{Typeflag: kind, Name: name, Linkname: target}
	}
	for name, headers := range map[string][]*tar.Header{
		"parent":            {file("../escaped")},
		"absolute":          {file(outside + "/escaped")},
		"through a link":    {link(tar.TypeSymlink, "out", outside), file("out/escaped")},
		"through relatives": {link(tar.TypeSymlink, "up", ".."), file("up/escaped")},
		"onto a link":       {link(tar.TypeSymlink, "x", outside+"/escaped"), file("x")},
		"hard link":         {link(tar.TypeLink, "x", outside)},
		"device":            {{Typeflag: tar.TypeChar, Name: "null"}},
		"too large":         {{Typeflag: tar.TypeReg, Name: "x", Size: MaxContentBytes + 1}},
		"a newer format":    {{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{versionRecord: "2"}}},
	} {
		t.Run(name, func(t *testing.T) {
			var plain bytes.Buffer
			archive := tar.NewWriter(&plain)
			for _, header := range headers {
				require.NoError(t, archive.WriteHeader(header))
			}
			compressor, err := zstd.NewWriter(nil)
			require.NoError(t, err)
			folder, err := os.MkdirTemp(outside, "job")
			require.NoError(t, err)
			require.Error(t, Unpack(bytes.NewReader(compressor.EncodeAll(plain.Bytes(), nil)), folder))
			assert.NoFileExists(t, filepath.Join(outside, "escaped"))
		})
	}
}
