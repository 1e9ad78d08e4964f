package records

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

func TestOddFilesGiveCleanRecords(t *testing.T) {
	lines, rows := []string{"one", " two "}, []string{"1,\"a\n\nb\"", `2,5" x`}
	for _, c := range []struct {
		name, content string
		options       Options
		want          []string
	}{
		{name: "crlf.txt", content: "one\r\n two \r\r\n", want: lines},
		{name: "cr.txt", content: "one\r two \r", want: lines},
		{name: "stray-cr.txt", content: "a\rb\nc\n", want: []string{"a\rb", "c"}},
		{name: "bom", content: utf8Mark + "one\n two \n", want: lines},
		{name: "blank lines é.txt", content: "\n \t\none\n\r\n two \n\n ", want: lines},
		{name: "no-end.txt", content: "one\n two ", want: lines},
		{name: "empty.txt"},
		{name: "empty.gz", content: gzipped("")},
		{name: "only-bom.csv", content: utf8Mark},
		{name: "only-header.csv", content: "a,b"},
		{name: "latin1.txt", content: "caf\xe9\n", want: []string{"caf\xe9"}},
		{name: "nul.txt", content: "a\x00b\n", options: Options{Format: "text"}, want: []string{"a\x00b"}},
		{name: "par1.txt", content: "PAR1\nPAR1", want: []string{"PAR1", "PAR1"}},
		{name: "members", content: gzipped(utf8Mark+"one\n t") + gzipped("wo \n"), want: lines},
		{name: "frames.gz", content: zstded("one\n") + zstded(" two \n"), want: lines},
		{name: "pzstd.zst", content: "\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstded("one\n two \n"), want: lines},
		{name: "unpacked.gz", content: "one\n two \n", want: lines},
		{name: "lines.json", content: "{\"a\": NaN, \"b\": \"\\\"{\"}\n", want: []string{`{"a": NaN, "b": "\"{"}`}},
		{name: "chats.jsonl", content: "[{}]\n[{}]\n", want: []string{"[{}]", "[{}]"}},
		{name: "clean.csv", content: "n,t\n1,\"a\n\nb\"\n2,5\" x\n", want: rows},
		{name: "excel.csv", content: utf8Mark + ",\r\n\r\nn,t\r\n1,\"a\r\n\r\nb\"\r\n\r\n2,5\" x", want: rows},
		{name: "mac.csv", content: "n,\"t\nu\"\r1,\"a\n\rb\"\r2,5\" x\r", want: rows},
		{name: "UPPER.CSV.GZ", content: gzipped("n,t\n1,\"a\n\nb\"\n2,5\" x\n"), want: rows},
		{name: "told.txt", content: "n,t\n1,\"a\n\nb\"\n2,5\" x\n", options: Options{Format: "csv"}, want: rows},
		{name: "escapes.csv", content: "t\n\"a\"\"\n\"\"\"\n\"\"\n", want: []string{"\"a\"\"\n\"\"\"", `""`}},
		{name: "semicolon.csv", content: "\"a,b\";\"c,d\"\n1,\"5;\"x\ny\"\n", want: []string{"1,\"5;\"x\ny\""}},
		{name: "commas.tsv", content: "n,t\n1,\"a\n\nb\"\n2,5\" x\n", want: rows},
		{name: "index.csv", content: ",t\n0,a\n", want: []string{"0,a"}},
		{name: "one-column.csv", content: "t\na;b\n\"c\nd,e\"\n", want: []string{"a;b", "\"c\nd,e\""}},
		{name: "sep.csv", content: "sep=|\r\na|b\n1|\"x\ny\"\n", want: []string{"1|\"x\ny\""}},
		{name: "empty-fields.tsv", content: "a\tb\n\t\n \n1\t\"x\ny\"\n", want: []string{"\t", "1\t\"x\ny\""}},
		{name: "spaced.csv", content: "n, \"t\nu\"\n1, \"x\ny\" , 2\n \"a\nb\" \n", want: []string{"1, \"x\ny\" , 2", " \"a\nb\" "}},
		{name: "spaces.csv", content: "sep= \na b\n\"x\ny\" 1\n", want: []string{"\"x\ny\" 1"}},
		{name: "pipes.csv", content: "n|\"t\nu\"\n1|\"x\ny\"|2\n", want: []string{"1|\"x\ny\"|2"}},
		{name: "pipe-in-name.csv", content: "n,a|b\n1,\"x\ny\"\n", want: []string{"1,\"x\ny\""}},
		{name: "joined.txt", content: utf8Mark + "one\n" + utf8Mark + "\n" + utf8Mark + utf8Mark + " two \n" + utf8Mark, want: lines},
		{name: "joined.jsonl", content: "\n" + utf8Mark + "{}\n" + utf8Mark + "[]", want: []string{"{}", "[]"}},
		{name: "joined.csv", content: "n,t\n1,2\n" + utf8Mark + "\"n\",t\r\n" + utf8Mark + "\"3\n" + utf8Mark + "\",4\n", want: []string{"1,2", "\"3\n" + utf8Mark + "\",4"}},
		{name: "inner-mark.txt", content: "a" + utf8Mark + "b\n", want: []string{"a" + utf8Mark + "b"}},
		{name: "no-end.jsonl", content: "{}\n[NaN, -Infinity]\r", want: []string{"{}", "[NaN, -Infinity]"}},
		{name: "cut-as-text.jsonl", content: "{}\n{", options: Options{Format: "text"}, want: []string{"{}", "{"}},
		{name: "padded.gz", content: gzipped("one\n") + "\x00" + gzipped("") + gzipped(" two \n") + strings.Repeat("\x00", headBytes), want: lines},
		{name: "tokens.bin", content: "\x1f\x8b\x08\n\r\n\x00\x00", options: Options{RecordBytes: 4}, want: []string{"\x1f\x8b\x08\n", "\r\n\x00\x00"}},
		{name: "tokens.bin.zst", content: zstded("\x80\x04\n\x00"), options: Options{RecordBytes: 2}, want: []string{"\x80\x04", "\n\x00"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := nodeWith(t, files{c.name: c.content})
			for _, size := range []int64{1, 3, splitBytes} {
				records, err := load(node, c.options, size, c.name)
				require.NoError(t, err)
				assert.Equal(t, c.want, records)
			}
		})
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	long := strings.Repeat("a line\n", 20000)
	corrupt := []byte(gzipped(long))
	corrupt[len(corrupt)-6]++
	for _, c := range []struct {
		name, content string
		options       Options
		want          string
	}{
		{name: "open.csv", content: "sep=,\na,b\n\n1,\"x\ny\"\n2,\"z\n3,\"\"\n", want: "the quote that opens on line 6 is never closed"},
		{name: "open.csv.gz", content: gzipped("a,b\n\"x"), want: "the quote that opens on line 2 is never closed"},
		{name: "header.csv", content: "\na,\"b\n1,2\n", want: "the quote that opens on line 2 is never closed"},
		{name: "glued.csv", content: "a,b\n1,\"x\n2,y\n3,\"z\"\n", want: "the quote that opens on line 2 is not closed at a field's end: text follows the next one, on line 4"},
		{name: "glued-header.csv", content: "\na,\"b\n1,\"x\"\n", want: "the quote that opens on line 2 is not closed at a field's end: text follows the next one, on line 3"},
		{name: "undoubled.tsv", content: "a\tb\n1\t\"x \"y\" z\"\n", want: "the quote that opens on line 2 is not closed at a field's end"},
		{name: "cut.jsonl", content: "{}\n{\"a\": [1", want: "the file is truncated: its last line, from byte 3 of"},
		{name: "cut.jsonl.gz", content: gzipped("{}\n\"ab"), want: "the file is truncated: its last line, from byte 3 of"},
		{name: "cut-first.jsonl", content: "{\"a\": ", want: "the file is truncated: its last line, from byte 0 of"},
		{name: "garbage.gz", content: gzipped("a\n") + "\x00\x00this is no member", want: "the gzip archive is corrupt at or before byte"},
		{name: "title.csv", content: "Report,,\n\na,b,c\n", want: "line 1 has one name and line 3 has 3 fields"},
		{name: "comment.csv", content: "# Exported\na;b\n", want: "line 1 has one name and line 2 has 2 fields"},
		{name: "comment.jsonl", content: "// x\n{}", want: `it starts with "// x\n{}", which is not JSON`},
		{name: "pretty.json", content: "{\n  \"a\": 1\n}\n", want: "this is one JSON document"},
		{name: "pretty.jsonl", content: "\n[\n  {}\n]\n", want: "this is one JSON document"},
		{name: "array.json", content: "[1, 2]", want: "this is one JSON document"},
		{name: "array.jsonl", content: "[{}, {}]\n", want: "this is one JSON document"},
		{name: "corrupt.gz", content: string(corrupt), want: "the gzip archive is corrupt at or before byte"},
		{name: "twice.gz", content: gzipped(gzipped("a")), want: "this is compressed twice"},
		{name: "a.bz2", content: "BZh91AY&SY", want: "this is a bzip2 archive"},
		{name: "a.xz", content: "\xfd7zXZ\x00", want: "this is an xz archive"},
		{name: "a.csv", content: "PK\x03\x04", want: "this is a zip archive"},
		{name: "a.tgz", content: gzipped(strings.Repeat("\x00", 257) + "ustar\x0000"), want: "this is a tar archive"},
		{name: "a.npy", content: "\x93NUMPY\x01\x00", options: Options{RecordBytes: 2}, want: "this is a NumPy .npy file"},
		{name: "a.feather", content: "ARROW1\x00\x00", want: "this is an Arrow file"},
		{name: "a.arrow", content: "\xff\xff\xff\xff", want: "this is an Arrow stream"},
		{name: "a.pkl", content: "\x80\x04\x95", want: "this is a Python pickle"},
		{name: "lfs.parquet", content: "version https://git-lfs.github.com/spec/v1\n", want: "this is a Git LFS pointer"},
		{name: "16.txt", content: "\xff\xfea\x00", want: "this is UTF-16 text"},
		{name: "16be.txt", content: "\x00a\x00\n", options: Options{Format: "text"}, want: "this is UTF-16BE text"},
		{name: "32.txt", content: "a\x00\x00\x00", want: "this is UTF-32LE text"},
		{name: "early", content: "ab\n\x01\x00", want: "this is a binary file of no known format, with a NUL at byte 4"},
		{name: "late.txt", content: long + "\x00", want: "this is a binary file of no known format, with a NUL at byte 140000"},
		{name: "dense", content: "\x01\xff\n\x02\x90", want: "this is a binary file of no known format"},
		{name: "a.bin", content: "abc\n", want: "a binary file has no lines; give record_bytes"},
		{name: "odd.bin", content: "abcde", options: Options{RecordBytes: 2}, want: "its 5 bytes are no whole number of records of 2 bytes"},
		{name: "odd.bin.gz", content: gzipped("abcde"), options: Options{RecordBytes: 2}, want: "its 5 bytes are no whole number"},
		{name: "b.csv", content: "a\n", options: Options{Columns: []string{"a"}}, want: "columns can be chosen only from Parquet, and this is csv"},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := nodeWith(t, files{c.name: c.content})
			for _, size := range []int64{int64(len(c.content)/20 + 1), splitBytes} {
				_, err := surveyed(node, c.options, size, c.name)
				assert.ErrorContains(t, err, c.name+": "+c.want)
			}
		})
	}
}

func TestArchiveCutAnywhereIsAnError(t *testing.T) {
	node := nodeWith(t, nil)
	for _, member := range []string{gzipped("one\ntwo\n"), zstded("one\ntwo\n")} {
		for length := 4; length < 2*len(member); length++ {
			if length != len(member) {
				testkit.WriteFiles(t, node.Workdir, files{"cut": (member + member)[:length]})
				_, err := surveyed(node, Options{}, splitBytes, "cut")
				assert.ErrorContains(t, err, "archive is truncated: it breaks off at byte", "%q", (member + member)[:length])
			}
		}
	}
}

func TestWrongOptions(t *testing.T) {
	assert.EqualError(t, Options{Format: "xml"}.Check(), `there is no format "xml"; there are text, jsonl, csv, tsv, parquet, binary`)
	for _, o := range []Options{{Format: "binary"}, {Format: "csv", RecordBytes: 4}, {RecordBytes: -1}} {
		assert.ErrorContains(t, o.Check(), "record_bytes")
	}
}

func TestRecordsLongerThanBlocksAndSplits(t *testing.T) {
	line, cell := strings.Repeat("x", 5*blockBytes), `"`+strings.Repeat("line\n", blockBytes)+`"`
	node := nodeWith(t, files{"a.txt": "a\n" + line + "\nb", "a.csv": "h\na\n" + cell + "\nb", "a.bin": line + line})
	for name, want := range map[string][]string{"a.txt": {"a", line, "b"}, "a.csv": {"a", cell, "b"}, "a.bin": {line, line}} {
		var o Options
		if name == "a.bin" {
			o.RecordBytes = int64(len(line))
		}
		for _, size := range []int64{blockBytes + 1, splitBytes} {
			records, err := load(node, o, size, name)
			require.NoError(t, err)
			assert.True(t, assert.ObjectsAreEqual(want, records), name)
		}
	}
}

func TestReadNoticesChanges(t *testing.T) {
	for _, versions := range [][2]string{
		{"ab\ncd\n", "ab\ncx\n"}, {"ab\ncd\n", "a\nb\nc\n"}, {"ab\ncd\n", "ab cd\n"}, {"ab\ncd\n", "ab\n"}, {"ab\n", "ab\ncd\n"},
		{gzipped("ab\n"), strings.Repeat("x", len(gzipped("ab\n")))},
	} {
		node := nodeWith(t, files{"a": versions[0]})
		plan, err := surveyed(node, Options{}, splitBytes, "a")
		require.NoError(t, err)
		testkit.WriteFiles(t, node.Workdir, files{"a": versions[1]})
		records, err := recordsOf(node, plan)
		assert.ErrorContains(t, err, "a changed while it was being read")
		assert.LessOrEqual(t, int64(len(records)), plan.Splits[0].Records)
	}
}

func TestReadStopsWhenTold(t *testing.T) {
	node := nodeWith(t, files{"a": strings.Repeat("a\n", 3*batchRecords)})
	plan, err := surveyed(node, Options{}, splitBytes, "a")
	require.NoError(t, err)
	enough, calls := errors.New("enough"), 0
	assert.Equal(t, enough, node.Read(t.Context(), plan, 0, func([][]byte) error { calls++; return enough }))
	assert.Equal(t, 1, calls)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, node.Read(ctx, plan, 0, nil), context.Canceled)
}

func TestShards(t *testing.T) {
	for _, c := range []struct {
		input            files
		options          Options
		extension, shard string
	}{
		{files{"a.csv": "\"x\", y\r\n1,2\r\n", "b.csv.gz": gzipped("x,y\n3,4"), "c": ""}, Options{}, ".csv", "\"x\", y\n1,2\n3,4\n"},
		{files{"a.csv": "sep=|\nx|y\n1|2\n"}, Options{}, ".csv", "x|y\n1|2\n"},
		{files{"a.csv": "sep=:\nx:y\n1:2\n"}, Options{}, ".csv", "sep=:\nx:y\n1:2\n"},
		{files{"a.TSV": "x\n1\n"}, Options{}, ".tsv", "x\n1\n"},
		{files{"a.ndjson": "{}"}, Options{}, "", "{}\n"},
		{files{"a.jsonl": "{}", "b.txt": "b"}, Options{}, "", "{}\nb\n"},
		{files{"a": "a"}, Options{}, "", "a\n"},
		{files{"a.bin": "abcd"}, Options{RecordBytes: 2}, "", "abcd"},
	} {
		plan, shard := rewritten(t, nodeWith(t, c.input), c.options, ".")
		assert.Equal(t, c.shard, shard)
		assert.Equal(t, c.extension, plan.Extension())
	}
}

func TestShardSuffix(t *testing.T) {
	for given, want := range map[string]string{"": "", "csv": ".csv", ".csv": ".csv", "train.jsonl": ".train.jsonl", "-of-8.txt": "-of-8.txt"} {
		suffix, err := ShardSuffix(given)
		require.NoError(t, err)
		assert.Equal(t, want, suffix)
	}
	for given, want := range map[string]string{".gz": "uncompressed", "zst": "uncompressed", ".csv.GZ": "uncompressed", ".xz": "uncompressed", "a/b": "slash"} {
		_, err := ShardSuffix(given)
		assert.ErrorContains(t, err, want)
	}
}
