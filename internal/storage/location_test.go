package storage

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var canonical = map[string]string{
	"/a/./b//":                           "/a/b",
	"local:/a/b":                         "/a/b",
	"./runs/":                            "local:runs",
	".":                                  "local:.",
	"../up":                              "local:../up",
	"run:1":                              "local:run:1",
	"./s3:x":                             "local:s3:x",
	"/données/à 12:30":                   "/données/à 12:30",
	"nodes:a/./b/":                       "nodes:a/b",
	"nodes:/a":                           "nodes:a",
	"nodes:":                             "nodes:",
	"s3://bucket/":                       "s3://bucket",
	"s3://my.bucket/a//b/":               "s3://my.bucket/a/b",
	"boto3:s3://bucket/a":                "s3://bucket/a",
	"boto3:s3://my_bucket.127.0.0.1/a":   "boto3:s3://my_bucket.127.0.0.1/a",
	"boto3:s3://bucket.127.0.0.1:80/a":   "boto3:s3://bucket.127.0.0.1/a",
	"boto3:s3://bucket.127.0.0.1:9000/a": "boto3:s3://bucket.127.0.0.1:9000/a",
}

var refused = map[string]string{
	"":                           "empty",
	"local:":                     "empty",
	"a\x00b":                     "NUL",
	"gs://bucket/a":              "not supported",
	"hdfs://host/a":              "not supported",
	"oss2:ali://bucket.host/a":   "not supported",
	"volc:a":                     "not supported",
	"s3:/bucket":                 "not supported",
	"boto3:/a":                   "not supported",
	"s3://":                      "no bucket",
	"s3:///a":                    "no bucket",
	"boto3:s3://.127.0.0.1/a":    "no bucket",
	"s3://host:9000/a":           "bucket's name",
	"boto3:s3://bucket.name/a":   "IP",
	"boto3:s3://b.127.0.0.1:0/a": "IP",
	"s3://bucket/../other":       "leads out",
	"nodes:a/../..":              "leads out",
	"nodes:/../a":                "leads out",
}

func mustParse(t *testing.T, text string) Location {
	t.Helper()
	location, err := Parse(text)
	require.NoError(t, err)
	return location
}

func TestParse(t *testing.T) {
	for text, want := range canonical {
		assert.Equal(t, want, mustParse(t, text).String())
	}
	for text, want := range refused {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{canonical, refused} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		location, err := Parse(text)
		if err != nil {
			return
		}
		require.Equal(t, location, mustParse(t, location.String()))
		parent, last := location.Split()
		require.Equal(t, location, parent.Join(last))
		require.Equal(t, parent, mustParse(t, parent.String()))
		if location.kind != onDisk {
			require.True(t, location.path == "" || isName(location.path))
		}
	})
}

func TestJoinAndSplitStopAtTheTop(t *testing.T) {
	assert.Equal(t, "nodes:x", mustParse(t, "nodes:a").Join("../..", "x").String())
	assert.Equal(t, "s3://bucket/a/b/c", mustParse(t, "s3://bucket").Join("a", "b/c").String())
	for _, text := range []string{"/", ".", "..", "nodes:", "s3://bucket"} {
		top := mustParse(t, text)
		parent, last := top.Join("a").Split()
		assert.Equal(t, []any{top, "a"}, []any{parent, last})
		parent, last = top.Split()
		assert.Equal(t, []any{top, ""}, []any{parent, last})
	}
}

func TestUnder(t *testing.T) {
	for _, c := range []struct{ location, base, want string }{
		{"a", "/base", "/base/a"},
		{"../a", "/base/b", "/base/a"},
		{"a", "s3://bucket/b", "s3://bucket/b/a"},
		{".", "nodes:b", "nodes:b"},
		{"/a", "nodes:b", "/a"},
		{"nodes:a", "/base", "nodes:a"},
		{"../a", "nodes:b/c", ""},
		{"a/../..", "s3://bucket/b", ""},
		{"../a", "b/c", ""},
	} {
		got, err := mustParse(t, c.location).Under(mustParse(t, c.base))
		assert.Equal(t, c.want, got.String(), c)
		assert.Equal(t, c.want == "", err != nil, c)
	}
}

func TestLocationsTravelAsJSON(t *testing.T) {
	sent := []Location{{}, mustParse(t, "s3://bucket/a")}
	data, err := json.Marshal(sent)
	require.NoError(t, err)
	var received []Location
	require.NoError(t, json.Unmarshal(data, &received))
	assert.Equal(t, sent, received)
}

func TestNodesLieInTheNodesStorage(t *testing.T) {
	at, folder := mustParse(t, "nodes:a/b"), t.TempDir()
	_, err := at.Open(Environment{})
	require.ErrorContains(t, err, "only a node")
	store, err := at.Open(Environment{NodeStorage: folder})
	require.NoError(t, err)
	require.NoDirExists(t, filepath.Join(folder, "a"))
	require.NoError(t, store.Put(t.Context(), "c", Bytes("x")))
	require.FileExists(t, filepath.Join(folder, "a/b/c"))
}
