package fetch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/fetch"
	"github.com/rankyard/rankyard/internal/testkit"
)

// copyFrom copies "out" from a node that lists these entries, as "FILE", "FOLDER/" or "LINK -> TARGET".
// A file holds its own path, unless its name says what goes wrong.
func copyFrom(t *testing.T, target string, entries ...string) (*fetch.Plan, fetch.Copied, error) {
	listing := client.FileListing{Path: "out"}
	for _, entry := range entries {
		file := client.File{Path: entry, Type: client.FileTypeFile, Mode: 0o4755}
		if name, to, isLink := strings.Cut(entry, " -> "); isLink {
			file.Path, file.Type, file.Target = name, client.FileTypeLink, to
		} else if name, isFolder := strings.CutSuffix(entry, "/"); isFolder {
			file.Path, file.Type = name, client.FileTypeFolder
		}
		listing.Items = append(listing.Items, file)
	}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Query().Get("path"); {
		case !strings.HasSuffix(r.URL.Path, "/content"):
			assert.NoError(t, json.NewEncoder(w).Encode(listing))
		case path == "out/vanishes":
			http.NotFound(w, r)
		case path == "out/breaks":
			w.Header().Set("Content-Length", "1000")
			fallthrough
		default:
			fmt.Fprint(w, path)
		}
	}))
	defer node.Close()
	api, err := client.Connect(node.URL, "token")
	require.NoError(t, err)
	source := fetch.Source{API: api, Job: "job", Path: "out", Nodes: []string{"box"}}
	survey, err := source.Survey(t.Context(), true)
	require.NoError(t, err)
	plan, err := source.Plan(t.Context(), survey.Listings)
	if err != nil {
		return nil, fetch.Copied{}, err
	}
	done, err := plan.Copy(t.Context(), target, func(int64) (func(int), func()) { return func(int) {}, func() {} })
	return plan, done, err
}

func namesIn(t *testing.T, folder string) (names []string) {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestNamesThatHaveNoPlaceAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	scratch := t.TempDir()
	for _, entries := range [][]string{
		{"out/../evil"}, {"out/../"}, {"../evil"}, {scratch + "/evil"}, {"other"}, {"out//evil"}, {"out/unlisted/evil"},
		{"out/link -> ..", "out/link/evil"}, {"out/twice/", "out/twice -> .."}, {"out -> .."},
	} {
		_, _, err := copyFrom(t, filepath.Join(scratch, "dest"), append([]string{"out/"}, entries...)...)
		assert.ErrorContains(t, err, "has no place in out", entries)
		assert.Empty(t, namesIn(t, scratch))
	}
}

func TestOnlyLinksWithinTheCopyAreMade(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "dest")
	plan, _, err := copyFrom(t, dest, "out/", "out/file", "out/sub/", "out/sub/back -> ../file", "out/up -> ..", "out/far -> /data",
		"out/sub/top -> ..", "out/chained -> sub/top/..")
	require.NoError(t, err)
	assert.Equal(t, []string{"chained", "file", "sub"}, namesIn(t, dest))
	assert.Len(t, plan.LeftOut, 2)
	assert.Equal(t, []string{"back", "top"}, namesIn(t, filepath.Join(dest, "chained")), "it does not lead to the folder above")
	info, err := os.Stat(filepath.Join(dest, "sub/back"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode(), "without setuid")
}

func TestALinkInTheDestinationIsNotWrittenThrough(t *testing.T) {
	dest, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(outside, filepath.Join(dest, "sub")))
	_, _, err := copyFrom(t, dest, "out/", "out/sub/", "out/sub/file")
	assert.ErrorContains(t, err, "cannot write "+dest+"/sub")
	assert.Empty(t, namesIn(t, outside))
}

func TestADownloadThatBreaksOffLeavesTheOldFile(t *testing.T) {
	dest := t.TempDir()
	testkit.WriteFiles(t, dest, map[string]string{"breaks": "good"})
	_, _, err := copyFrom(t, dest, "out/", "out/breaks")
	assert.ErrorContains(t, err, "out/breaks broke off")
	assert.Equal(t, []string{"breaks"}, namesIn(t, dest))
	content, _ := os.ReadFile(filepath.Join(dest, "breaks"))
	assert.Equal(t, "good", string(content))
}

func TestAFileThatVanishesDoesNotStopTheOthers(t *testing.T) {
	dest := t.TempDir()
	_, done, err := copyFrom(t, dest, "out/", "out/vanishes", "out/whole")
	require.NoError(t, err)
	assert.Len(t, done.Failures, 1)
	assert.Equal(t, []string{"whole"}, namesIn(t, dest))
}
