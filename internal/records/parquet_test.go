package records

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func pyarrow(t *testing.T, verb, folder string) {
	output, err := exec.Command("python", "testdata/arrow.py", verb, folder).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestParquetAgreesWithPyarrow(t *testing.T) {
	t.Parallel()
	node := nodeWith(t, nil)
	pyarrow(t, "write", node.Workdir)
	paths, err := filepath.Glob(filepath.Join(node.Workdir, "*.parquet"))
	require.NoError(t, err)
	for _, path := range paths {
		rows, err := load(node, Options{}, 1, path)
		require.NoError(t, err)
		_, shard := rewritten(t, node, Options{Native: true}, path)
		name := strings.TrimSuffix(filepath.Base(path), ".parquet")
		testkit.WriteFiles(t, node.Workdir, files{name + ".rows": strings.Join(rows, "\n"), name + ".copy": shard})
		again, err := load(node, Options{}, splitBytes, name+".copy")
		require.NoError(t, err)
		require.Equal(t, rows, again)
	}
	pyarrow(t, "check", node.Workdir)

	chosen := Options{Columns: []string{"point", "id"}}
	plan, err := surveyed(node, chosen, 1, "groups.parquet", "empty.parquet")
	require.NoError(t, err)
	assert.Len(t, plan.Splits, 7)
	assert.False(t, plan.Tagged)
	rows, err := recordsOf(node, plan)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"point":{"x":1,"tags":["a","b"]},"id":0}`, `{"point":null,"id":1}`}, rows[:2])

	plan, err = surveyed(node, Options{}, splitBytes, "groups.parquet", "item.parquet")
	require.NoError(t, err, "the name of a list's items is no difference")
	assert.Len(t, plan.Splits, 2)
	assert.True(t, plan.Tagged)

	_, err = load(node, Options{}, splitBytes, "default.parquet", "spark.parquet")
	assert.EqualError(t, err, `the schemas differ: column 2 is "text" (optional string, BYTE_ARRAY) in default.parquet, and "at_ns" (optional timestamp, INT96) in spark.parquet`)
	_, err = load(node, Options{Columns: []string{"ID"}}, splitBytes, "spark.parquet")
	assert.EqualError(t, err, `spark.parquet: there is no column "ID"; there are ["id" "at_ns"]`)
}

type document struct {
	ID   int64   `parquet:"id"`
	Text string  `parquet:"text,plain"`
	Old  []int32 `parquet:"old"` // repeated, with no list around it
}

func parquetOf(t testing.TB, documents ...document) string {
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, documents))
	return file.String()
}

func TestParquetFaults(t *testing.T) {
	whole := parquetOf(t, document{1, "hello", []int32{1, 2}}, document{2, "there", nil})
	node := nodeWith(t, files{"whole": whole, "cut.parquet": whole[:100], "a.parquet.gz": gzipped(whole), "text.parquet": "a\n"})
	rows, err := load(node, Options{}, splitBytes, "whole")
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":1,"text":"hello","old":[1,2]}`, `{"id":2,"text":"there","old":[]}`}, rows)
	for name, message := range map[string]string{"cut.parquet": "truncated: it ends at byte 100", "a.parquet.gz": "inside a gzip archive", "text.parquet": "not Parquet"} {
		_, err := load(node, Options{}, splitBytes, name)
		assert.ErrorContains(t, err, message)
	}

	all, err := surveyed(node, Options{}, splitBytes, "whole")
	require.NoError(t, err)
	ids, err := surveyed(node, Options{Columns: []string{"id"}}, splitBytes, "whole")
	require.NoError(t, err)
	testkit.WriteFiles(t, node.Workdir, files{"whole": parquetOf(t, document{1, "jello", []int32{1, 2}}, document{2, "there", nil})})
	_, err = recordsOf(node, all)
	assert.ErrorContains(t, err, "whole changed")
	_, err = recordsOf(node, ids)
	assert.NoError(t, err, "other columns are not read")
}

func TestParquetWriterBoundsRowGroups(t *testing.T) {
	big := document{Text: strings.Repeat("x", rowGroupBytes/2)}
	plan, shard := rewritten(t, nodeWith(t, files{"a": parquetOf(t, big, big, big)}), Options{Native: true}, "a")
	file, err := parquet.OpenFile(strings.NewReader(shard), int64(len(shard)))
	require.NoError(t, err)
	assert.Len(t, file.RowGroups(), 2)
	assert.Equal(t, ".parquet", plan.Extension())
	assert.ErrorIs(t, plan.NewWriter(new(bytes.Buffer)).Write([]byte("short")), errNotNative)
}

func FuzzParquet(f *testing.F) {
	f.Add([]byte(parquetOf(f, document{1, "hello", []int32{1, 2}}, document{2, "there", nil})), true)
	node := nodeWith(f, nil)
	f.Fuzz(func(t *testing.T, content []byte, native bool) {
		require.NoError(t, os.WriteFile(filepath.Join(node.Workdir, "a.parquet"), content, 0o644))
		if _, err := load(node, Options{Native: native}, splitBytes, "a.parquet"); err != nil {
			assert.ErrorContains(t, err, "a.parquet")
		}
	})
}

func TestDamagedParquetIsAnErrorAtWorst(t *testing.T) {
	t.Parallel()
	whole := parquetOf(t, document{1, "hello", []int32{1, 2}}, document{2, "there", nil})
	node := nodeWith(t, nil)
	for at := range len(whole) {
		damaged := []byte(whole)
		damaged[at] ^= []byte{0x02, 0x81}[at/2%2]
		testkit.WriteFiles(t, node.Workdir, files{"a.parquet": string(damaged)})
		if _, err := load(node, Options{Native: at%2 == 0}, splitBytes, "a.parquet"); err != nil {
			assert.ErrorContains(t, err, "a.parquet")
		}
	}
}
