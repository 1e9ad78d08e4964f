package records

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/testkit"
)

// Small files then cross these bounds, where large ones would keep the race detector busy.
func init() { s3RangeBytes, rowGroupBytes = blockBytes*3/2, 2*pageBytes }

type files = map[string]string

func nodeWith(t testing.TB, content files) Node {
	node := Node{Workdir: t.TempDir()}
	testkit.WriteFiles(t, node.Workdir, content)
	return node
}

// travelled returns a value as another node would get it.
func travelled[T any](value T) (arrived T) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &arrived)
	}
	if err != nil {
		panic(err)
	}
	return arrived
}

func surveyed(node Node, o Options, splitBytes int64, patterns ...string) (*Plan, error) {
	found, err := node.Find(context.Background(), patterns, o)
	if err != nil {
		return nil, err
	}
	plan, _, err := newPlan(patterns, o, [][]File{travelled(found)}, splitBytes)
	if err != nil {
		return nil, err
	}
	plan = travelled(plan)
	tallies := make([]Tally, len(plan.Splits))
	for i := range tallies {
		if tallies[i], err = node.Survey(context.Background(), plan, i); err != nil {
			return nil, err
		}
	}
	if err := plan.Resolve(tallies); err != nil {
		return nil, err
	}
	return travelled(plan), nil
}

func recordsOf(node Node, plan *Plan) (records []string, err error) {
	for i := 0; i < len(plan.Splits) && err == nil; i++ {
		err = node.Read(context.Background(), plan, i, func(batch [][]byte) error {
			for _, record := range batch {
				records = append(records, string(record))
			}
			return nil
		})
	}
	return records, err
}

func load(node Node, o Options, splitBytes int64, patterns ...string) ([]string, error) {
	plan, err := surveyed(node, o, splitBytes, patterns...)
	if err != nil {
		return nil, err
	}
	return recordsOf(node, plan)
}

// rewritten returns all records as one shard.
func rewritten(t testing.TB, node Node, o Options, patterns ...string) (*Plan, string) {
	plan, err := surveyed(node, o, splitBytes, patterns...)
	require.NoError(t, err)
	records, err := recordsOf(node, plan)
	require.NoError(t, err)
	var shard bytes.Buffer
	writer := plan.NewWriter(&shard)
	for _, record := range records {
		require.NoError(t, writer.Write([]byte(record)))
	}
	require.NoError(t, writer.Close())
	return plan, shard.String()
}

func gzipped(content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(content))
	writer.Close()
	return packed.String()
}

func zstded(content string) string { return string(zstd.EncodeTo(nil, []byte(content))) }
