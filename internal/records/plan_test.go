package records

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
)

var tree = files{
	"d/b.txt": "b", "d/a.txt": "a", "d/[a].txt": "[a]", "d/.hidden": "h", "d/_SUCCESS": "s",
	"d/sub/c é.txt": "c", "d/.git/e.txt": "e", "d2/f": "f",
	"d2/README.md": "r", "d2/LICENSE": "l", "d2/dataset_info.json": "{}", "d3/sub/g": "g", "d4/README": "r",
}

func testPatterns(t *testing.T, node Node, prefix string) {
	for patterns, want := range map[string]string{
		"d":                   "[a] a b",
		"d/":                  "[a] a b",
		"d/?.txt":             "a b",
		"d/[ab].txt":          "a b",
		"d/[a].txt":           "[a]",
		"d/**/*.txt":          "[a] a b c",
		"d/**":                "[a] a b c",
		"*/s*/*":              "c g",
		"d2/**":               "f",
		"d2/README.md d2/L*":  "r l",
		"d/.h*":               "h",
		"d/_SUCCESS":          "s",
		"d/b.txt d/?.txt d2":  "b a f",
		"d/a.txt d/./a.txt d": "a [a] b",
	} {
		names := strings.Fields(patterns)
		for i := range names {
			names[i] = prefix + names[i]
		}
		records, err := load(node, Options{}, splitBytes, names...)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(records, " "), names)
	}
	for _, pattern := range []string{"d/*.csv", "missing", "d/a.txt/*", "d/[", "d/a"} {
		_, err := load(node, Options{}, splitBytes, prefix+"d", prefix+pattern)
		assert.EqualError(t, err, prefix+pattern+" matches no file on any node")
	}
	_, err := load(node, Options{}, splitBytes, prefix+"d3")
	assert.Regexp(t, `d3 matches no file on any node: .*d3 has only subfolders; .* ".*d3/\*\*"$`, err)
	_, err = load(node, Options{}, splitBytes, prefix+"d4")
	assert.ErrorContains(t, err, "d4 are named like notes or metadata")
}

func TestCompanions(t *testing.T) {
	for name := range strings.FieldsSeq("README readme.txt README_zh.md LICENSE-MIT Licence.md CITATION.cff metadata.json SHA256SUMS a.jsonl.md5") {
		assert.True(t, companion.MatchString(name), name)
	}
	for name := range strings.FieldsSeq("authors.txt license.csv LICENSE_plates.csv README-00001 readmes.txt metadata.csv metadata.jsonl state.jsonl train.json") {
		assert.False(t, companion.MatchString(name), name)
	}
}

func withLinks(t *testing.T, node Node, links files) Node {
	for name, target := range links {
		require.NoError(t, os.Symlink(target, filepath.Join(node.Workdir, name)))
	}
	return node
}

func TestLinks(t *testing.T) {
	node := withLinks(t, nodeWith(t, files{"d/z.csv": "h\n1", "e/a.txt": "a"}), files{
		"d/latest": "z.csv", "d/.lock": "none", "d/README": "none", "same": "d", "e/b.log": "none", "e/loop": "loop", "gone": "none",
	})
	for patterns, want := range map[string]string{"d": "1", "d same": "1", "e/*.txt": "a", "**/a.txt": "a"} {
		records, err := load(node, Options{}, splitBytes, strings.Fields(patterns)...)
		require.NoError(t, err)
		assert.Equal(t, []string{want}, records, patterns)
	}
	for pattern, link := range map[string]string{
		"e": "e/b.log", "e/*": "e/b.log", "e/b.log": "e/b.log", "**/*.log": "e/b.log", "?/b.log": "e/b.log", "e/l*": "e/loop",
		"*/a.txt": "gone", "gone/*": "gone", "gone/a": "gone",
	} {
		_, err := load(node, Options{}, splitBytes, pattern)
		assert.ErrorContains(t, err, link+" is a symbolic link that leads to no file", pattern)
	}

	var found [][]File
	for _, content := range []files{{"a": "a", ".disk/b": "b"}, nil} {
		own, err := withLinks(t, nodeWith(t, content), files{"file": "a", "folder": ".disk"}).Find(t.Context(), []string{"*"}, Options{})
		require.NoError(t, err)
		found = append(found, own)
	}
	_, holders, err := NewPlan([]string{"*"}, Options{}, found)
	require.NoError(t, err, "a link's target need be on only one node")
	assert.Equal(t, [][]int{{0}, {0}}, holders)
}

func TestPatternsOnDisk(t *testing.T) {
	node := nodeWith(t, tree)
	testPatterns(t, node, "")
	testPatterns(t, node, "local:")
	elsewhere := Node{Workdir: "/nowhere", Environment: storage.Environment{NodeStorage: node.Workdir, Variables: map[string]string{"HOME": node.Workdir}}}
	for _, prefix := range []string{node.Workdir + "/", "nodes:", "~/"} {
		testPatterns(t, elsewhere, prefix)
	}
	records, err := load(node, Options{}, splitBytes, "d2/f", filepath.Join(node.Workdir, "d2/f"))
	require.NoError(t, err)
	assert.Equal(t, []string{"f"}, records)
}

func TestS3(t *testing.T) {
	t.Parallel()
	server := storagetest.StartS3(t)
	store, top := server.Open(t, "top"), "s3://"+server.Bucket+"/top/"
	node := Node{Environment: storage.Environment{Variables: server.Variables()}}
	put := func(content files) {
		for name, data := range content {
			require.NoError(t, store.Put(t.Context(), name, storage.Bytes(data)))
		}
	}
	put(tree)
	testPatterns(t, node, top)

	long := strings.Repeat(strings.Repeat("x", 998)+"\n", int(s3RangeBytes+blockBytes)/900)
	large := files{"a.txt": long, "a.zst": zstded(long), "a.parquet": parquetOf(t, document{Text: long})}
	put(large)
	local := nodeWith(t, large)
	for name := range large {
		want, err := load(local, Options{}, splitBytes, name)
		require.NoError(t, err)
		got, err := load(node, Options{}, s3RangeBytes+blockBytes, top+name)
		require.NoError(t, err)
		assert.True(t, assert.ObjectsAreEqual(want, got), name)
	}

	plan, err := surveyed(node, Options{}, splitBytes, top+"a.txt")
	require.NoError(t, err)
	put(files{"a.txt": "short"})
	_, err = recordsOf(node, plan)
	assert.ErrorContains(t, err, top+"a.txt changed")
}

func planOf(t *testing.T, ofNodes ...files) (*Plan, [][]int, error) {
	var found [][]File
	for _, content := range ofNodes {
		own, err := nodeWith(t, content).Find(t.Context(), []string{"*"}, Options{})
		require.NoError(t, err)
		found = append(found, own)
	}
	return NewPlan([]string{"*"}, Options{}, found)
}

func TestPlanJoinsNodes(t *testing.T) {
	plan, holders, err := planOf(t, files{"b": "b", "c": "c"}, nil, files{"a": "a", "b": "b"})
	require.NoError(t, err)
	assert.Equal(t, [][]int{{2}, {0, 2}, {0}}, holders)
	alone, _, err := planOf(t, files{"a": "a", "b": "b", "c": "c"})
	require.NoError(t, err)
	assert.Equal(t, alone, plan)
	assert.EqualError(t, plan.Resolve(make([]Tally, 3)), "a part of a was surveyed 0 times")

	for message, ofNodes := range map[string][]files{
		"a is not the same file on all nodes: it has 1 bytes on node 0, and 2 on node 1": {{"a": "a"}, {"a": "aa"}},
		"a is not the same file on all nodes: its content differs between nodes 0 and 1": {{"a": "a"}, {"a": "b"}},
		`the headers differ: column 2 is "y" in a.csv, and "z" in b.csv`:                 {{"a.csv": "x,y"}, {"b.csv": "x,z"}},
		`the headers differ: column 2 is missing in a.csv, and "y" in b.csv`:             {{"a.csv": "x", "b.csv": "x,y"}},
		`a.csv separates its fields with ',', and b.csv with ';'`:                        {{"a.csv": "x,y", "b.csv": "x;y"}},
		"a.csv is csv and b.txt is text, which cannot be read together":                  {{"a.csv": "x", "b.txt": "x"}},
	} {
		_, _, err := planOf(t, ofNodes...)
		assert.ErrorContains(t, err, message)
	}
}

func TestFingerprints(t *testing.T) {
	content := strings.Repeat("a line\n", 50000)
	unsampled := content[:100000] + "X" + content[100001:]
	node := nodeWith(t, files{"a": content, "b.txt": content, "c": unsampled})
	plan, err := surveyed(node, Options{}, blockBytes, ".")
	require.NoError(t, err)
	require.Equal(t, plan.Files[0].Sample, plan.Files[2].Sample)
	prints := plan.Fingerprints()
	assert.Equal(t, prints[0], prints[1])
	assert.NotEqual(t, prints[0], prints[2])
	plan, err = surveyed(node, Options{RecordBytes: 7}, blockBytes, "a")
	require.NoError(t, err)
	assert.NotEqual(t, prints[0], plan.Fingerprints()[0])
}
