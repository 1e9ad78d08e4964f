//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/storagetest"
	"github.com/rankyard/rankyard/internal/testkit"
)

// orderedLines are in order.
func orderedLines(first, count int) string {
	var text strings.Builder
	for number := range count {
		fmt.Fprintf(&text, "%08d,some words of a record\n", first+number)
	}
	return text.String()
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

func shuffleArgs(line string) []string { return strings.Fields("shuffle " + line) }

// names lists a folder, with its hidden files.
func (u user) names(folder string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(u.folder, folder))
	require.NoError(u.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (u user) shards(folder string) (shards []string) {
	for _, name := range u.names(folder) {
		content, err := os.ReadFile(filepath.Join(u.folder, folder, name))
		require.NoError(u.t, err)
		shards = append(shards, string(content))
	}
	return shards
}

// assertShuffled does not print the lines, which are too many.
func (u user) assertShuffled(original string, shards ...string) {
	u.t.Helper()
	all := strings.Join(shards, "")
	assert.True(u.t, slices.Equal(sortedLines(original), sortedLines(all)), "every line is there once")
	assert.False(u.t, all == original, "the lines are in their old order")
}

func TestShuffleFiles(t *testing.T) {
	u := newUser(t, nil)
	u.up("--agents", "2", "--slots", "8")
	u.sideBySide(map[string]func(user){"text": shuffleText, "csv": shuffleCSV, "parquet": shuffleParquet, "errors": shuffleErrors})
}

func shuffleText(u user) {
	const lines = 30_000
	whole := orderedLines(0, lines)
	u.write(map[string]string{"text/a.txt": orderedLines(0, 20_000), "text/b é.txt.gz": gzipped(orderedLines(20_000, 10_000))})
	r := u.start(shuffleArgs("text/* --out two --nnodes 2 --name two")...).wait()
	require.Zero(u.t, r.code, r.stderr)
	assert.Regexp(u.t, `^shuffled 30000 records from 2 files into 2 shards in /.*/two\n$`, r.stdout)
	assert.Regexp(u.t, `^(rankyard: .*\n)+$`, r.stderr)
	require.Equal(u.t, []string{"part-00000", "part-00001"}, u.names("two"))
	shards := u.shards("two")
	u.assertShuffled(whole, shards...)
	assert.Equal(u.t, len(whole)/2, len(shards[0]))

	u.ok(shuffleArgs("text --out one --shards 2")...)
	u.ok(shuffleArgs("text/* --out tight --nnodes 2 --memory 64KiB --spill-dir . --name tight")...)
	u.ok(shuffleArgs("text/* --out other --shards 2 --seed 1")...)
	assert.True(u.t, slices.Equal(shards, u.shards("one")), "the number of nodes matters")
	assert.True(u.t, slices.Equal(shards, u.shards("tight")), "the budget matters")
	assert.False(u.t, slices.Equal(shards, u.shards("other")), "the seed does not matter")

	rounds := fromJSON[[]client.Shuffle](u, "shuffles", "two")
	require.Len(u.t, rounds, 2)
	exchange, survey, recordBytes := rounds[0], rounds[1], int64(len(whole)-lines)
	assert.Equal(u.t, []client.ShufflePhase{"done", "done"}, []client.ShufflePhase{survey.Phase, exchange.Phase})
	assert.Equal(u.t, survey.Total, survey.ReadBytes)
	assert.Equal(u.t, []int64{lines, lines, lines, recordBytes, recordBytes, 0},
		[]int64{exchange.Done, exchange.ReadRecords, exchange.ReceivedRecords, exchange.ReadBytes, exchange.ReceivedBytes, exchange.SpilledBytes})
	assert.InDelta(u.t, 1, exchange.Skew, 0)
	require.Len(u.t, exchange.Nodes, 2)
	assert.EqualValues(u.t, lines/2, exchange.Nodes[1].ReceivedRecords)
	assert.Positive(u.t, exchange.SentBytes)
	assert.Positive(u.t, fromJSON[[]client.Shuffle](u, "shuffles", "tight")[0].SpilledBytes)
	assert.Regexp(u.t, `files 1/2 +done +100% +2 +30,000 `, u.ok("shuffles", "two"))
}

func shuffleCSV(u user) {
	const header = "id,text\n"
	u.write(map[string]string{"csv/a.csv": header + orderedLines(0, 50), "csv/b.csv": header + orderedLines(50, 40)})
	assert.NotContains(u.t, u.ok(shuffleArgs("csv/a.csv csv/b.csv --out rows --nnodes 2 --shards 3")...), "format")
	require.Equal(u.t, []string{"part-00000.csv", "part-00001.csv", "part-00002.csv"}, u.names("rows"))
	assert.Regexp(u.t, `^shuffled 90 records .* Dataset needs format="csv"`, u.ok(shuffleArgs("rows --out again --suffix dat")...))
	assert.Equal(u.t, []string{"part-00000.dat"}, u.names("again"))
	shards := u.shards("rows")
	for i, shard := range shards {
		assert.True(u.t, strings.HasPrefix(shard, header))
		shards[i] = strings.TrimPrefix(shard, header)
	}
	u.assertShuffled(orderedLines(0, 90), shards...)
}

func shuffleParquet(u user) {
	python := u.running("python", "-c")
	python.ok(`import pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"id": range(1000), "words": [[str(i)] for i in range(1000)], "extra": [0] * 1000}), "in.parquet", row_group_size=300)`)
	u.ok(shuffleArgs("in.parquet --out columns --nnodes 2 --columns id,words")...)
	assert.Equal(u.t, []string{"part-00000.parquet", "part-00001.parquet"}, u.names("columns"))
	python.ok(`import glob, pyarrow.parquet as pq
rows = [row for path in sorted(glob.glob("columns/*")) for row in pq.ParquetFile(path).read().to_pylist()]
assert rows != sorted(rows, key=lambda row: row["id"]) == [{"id": i, "words": [str(i)]} for i in range(1000)]`)
}

func shuffleErrors(u user) {
	archive := gzipped(orderedLines(0, 5000))
	u.write(map[string]string{"bad/cut.gz": archive[:len(archive)/2], "bad/open.csv": "a,b\n1,2\n3,\"four\n5,6\n", "bad/good.txt": "a\n", "bad/full/mine": "kept"})
	before := u.names("bad")
	for line, cause := range map[string]string{
		"bad/*.none --out bad/out":    `bad/\*\.none`,
		"bad/cut.gz --out bad/out":    `bad/cut\.gz`,
		"bad/open.csv --out bad/out":  `bad/open\.csv.*line 3`,
		"bad/good.txt --out bad/full": `bad/full is not empty`,
	} {
		said := u.fails(shuffleArgs(line + " --nnodes 2")...)
		assert.Regexp(u.t, "First failure: .*"+cause+".*\n$", said)
		assert.Equal(u.t, 1, strings.Count(said, "/bad/"), said)
		assert.Equal(u.t, before, u.names("bad"))
	}
	assert.Equal(u.t, []string{"kept"}, u.shards("bad/full"))
	for line, cause := range map[string]string{
		"": "--out", "--out o --shards 0": "--shards", "--out o --memory much": "--memory", "--out o --format xml": "jsonl",
		"--out o --suffix .txt.gz": "--suffix: must not end in .gz, as shards are written uncompressed",
	} {
		assert.Contains(u.t, u.fails(shuffleArgs("bad/good.txt "+line)...), cause)
	}
}

func TestShuffleFilesInS3(t *testing.T) {
	u, s3 := newUser(t, nil).withS3()
	u.up("--agents", "2")
	lines, files := orderedLines(0, 1000), s3.Open(t, "")
	require.NoError(t, files.Put(t.Context(), "in/a.txt", storage.Bytes([]byte(lines))))
	u.ok(shuffleArgs(fmt.Sprintf("s3://%s/in/*.txt --out s3://%[1]s/out --nnodes 2", s3.Bucket))...)
	written, err := files.List(t.Context(), "out", 10)
	require.NoError(t, err)
	assert.Len(t, written, 3, "two shards and _SUCCESS")
	u.ok(shuffleArgs(fmt.Sprintf("s3://%s/out --out back", s3.Bucket))...)
	u.assertShuffled(lines, u.shards("back")...)

	cancelShuffleOnATerminal(u, s3)
}

// cancelShuffleOnATerminal holds a shuffle up as it reads its input to exchange it, when the output has been begun.
func cancelShuffleOnATerminal(u user, s3 *storagetest.S3) {
	s3.Stall(func(*http.Request) bool {
		drafts, _ := filepath.Glob(filepath.Join(u.folder, ".never*"))
		return len(drafts) > 0
	})
	defer s3.Heal()
	before := u.names(".")
	command, screen := u.startOnATerminal(shuffleArgs(fmt.Sprintf("s3://%s/in --out never --nnodes 2 --name never", s3.Bucket))...)
	testkit.Await(u.t, "a bar", func() bool { return strings.Contains(screen.String(), "exchanging [---") })
	assert.NotContains(u.t, u.names("."), "never")
	require.NoError(u.t, command.Process.Signal(syscall.SIGINT))
	require.Error(u.t, command.Wait())
	assert.Equal(u.t, client.JobStateCancelled, u.job("never").State)
	assert.Equal(u.t, before, u.names("."))
	assert.True(u.t, fromJSON[[]client.Shuffle](u, "shuffles", "never")[0].Phase.Ended())
}

// startOnATerminal collects what a command writes to standard error, which is a pseudo-terminal.
func (u user) startOnATerminal(args ...string) (*exec.Cmd, *output) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(u.t, err)
	require.NoError(u.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(u.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(u.t, err)
	defer terminal.Close()
	command, screen := exec.CommandContext(u.t.Context(), u.program[0], args...), &output{}
	command.Dir, command.Env, command.Stderr = u.folder, u.env, terminal
	require.NoError(u.t, command.Start())
	go func() {
		defer master.Close()
		_, _ = io.Copy(screen, master) // it ends with an error, when the command does
	}()
	return command, screen
}
