//go:build linux

package rank_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/sdk/rank"
)

const trainRanks = 3

// numbered returns records that are in order, and start with their numbers.
func numbered(first, count int) (records []string) {
	for number := range count {
		records = append(records, fmt.Sprintf("%06d record", first+number))
	}
	return records
}

func pack(records []string) rank.Records {
	all := make([][]byte, len(records))
	for i, record := range records {
		all[i] = []byte(record)
	}
	return rank.Pack(all)
}

// shuffle returns each trainer's share.
func (j *job) shuffle(give func(index int) (rank.Records, rank.ShuffleOptions)) [][]string {
	j.t.Helper()
	shares := make([][]string, trainRanks)
	j.each(func(index int, s *rank.Session) error {
		if index >= trainRanks {
			return nil
		}
		records, options := give(index)
		share, err := s.Shuffle(j.ctx, records, options)
		if err != nil {
			return err
		}
		for i := range share.Len() {
			shares[index] = append(shares[index], string(share.At(i)))
		}
		return share.Close()
	})
	return shares
}

func sorted(shares ...[]string) []string {
	return slices.Sorted(slices.Values(slices.Concat(shares...)))
}

func TestShuffleDealsEqualShares(t *testing.T) {
	j := startJob(t)
	deal := func(options rank.ShuffleOptions) [][]string {
		return j.shuffle(func(index int) (rank.Records, rank.ShuffleOptions) {
			if index == 2 {
				return rank.Records{}, options
			}
			return pack(numbered(index*15000, 15000)), options
		})
	}
	shares := deal(rank.ShuffleOptions{Seed: 1})
	assert.Equal(t, numbered(0, 30000), sorted(shares...))
	for _, share := range shares {
		assert.Len(t, share, 10000)
		assert.False(t, slices.IsSorted(share))
	}
	assert.Equal(t, shares, deal(rank.ShuffleOptions{Seed: 1, ShuffleTuning: rank.ShuffleTuning{MemoryBytes: 1, SpillDir: t.TempDir()}}))
	assert.NotEqual(t, shares, deal(rank.ShuffleOptions{Seed: 2}))
}

func TestShuffleTakesEmptyAndHugeRecords(t *testing.T) {
	j, huge := startJob(t), strings.Repeat("x", 20<<20)
	for _, given := range [][]string{nil, {"", ""}, {"", huge}} {
		shares := j.shuffle(func(int) (rank.Records, rank.ShuffleOptions) { return pack(given), rank.ShuffleOptions{} })
		assert.True(t, slices.Equal(sorted(given, given, given), sorted(shares...)))
	}
}

func TestShuffleByKeys(t *testing.T) {
	j := startJob(t)
	shares := j.shuffle(func(int) (rank.Records, rank.ShuffleOptions) {
		return pack([]string{"a", "b"}), rank.ShuffleOptions{By: rank.ByNumeric, Keys: new(pack([]string{"5", "3"}))}
	})
	assert.Equal(t, [][]string{{"b", "b", "b"}, nil, {"a", "a", "a"}}, shares)

	errs := j.errors(func(index int, s *rank.Session) error {
		_, err := s.Shuffle(j.ctx, pack(numbered(0, 1)), rank.ShuffleOptions{By: rank.ByHash, Keys: new(pack(numbered(0, 1+index%2)))})
		return err
	})
	for _, err := range errs {
		assert.ErrorContains(t, err, "there are 2 keys for 1 records")
	}
}

func TestALocalShuffleLeavesTheRanksInStep(t *testing.T) {
	j := startJob(t)
	share, err := j.sessions[1].Shuffle(j.ctx, pack(numbered(0, 100)), rank.ShuffleOptions{Local: true})
	require.NoError(t, err)
	assert.Equal(t, 100, share.Len())
	require.NoError(t, share.Close())
	require.NoError(t, share.Close())
	assert.Len(t, sorted(j.shuffle(func(int) (rank.Records, rank.ShuffleOptions) { return pack(numbered(0, 2)), rank.ShuffleOptions{} })...), 6)
}

func TestShuffleFiles(t *testing.T) {
	j := startJob(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("in.csv", []byte("name\n"+strings.Join(numbered(0, 300), "\n")), 0o644))
	shuffle := func(index int, s *rank.Session) error {
		if index >= trainRanks {
			return nil
		}
		done, err := s.ShuffleFiles(j.ctx, []string{"*.csv"}, "out", rank.ShuffleFilesOptions{Suffix: ".csv"})
		if err == nil {
			assert.Equal(t, []any{1, trainRanks, int64(300), "name"}, []any{done.Files, done.Shards, done.Records, string(bytes.TrimSpace(done.Header))})
		}
		return err
	}
	j.each(shuffle)
	var shards [][]string
	for shard := range trainRanks {
		content, err := os.ReadFile(filepath.Join("out", fmt.Sprintf("part-%05d.csv", shard)))
		require.NoError(t, err)
		shards = append(shards, strings.Split(strings.TrimSpace(string(content)), "\n")[1:])
	}
	assert.Equal(t, numbered(0, 300), sorted(shards...))
	assert.ErrorContains(t, j.errors(shuffle)[2], "is not empty")
}
