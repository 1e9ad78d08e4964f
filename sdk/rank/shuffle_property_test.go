//go:build linux

package rank_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/permutation"
	"github.com/rankyard/rankyard/sdk/rank"
)

// dealInOneProcess is what a shuffle must come to.
func dealInOneProcess(all []string, ranks int, by string, seed uint64) [][]string {
	shares, order := make([][]string, ranks), permutation.New(uint64(len(all)), seed, 0)
	for place := range uint64(len(all)) {
		number := order.Number(place)
		key, _, _ := strings.Cut(all[number], " ")
		to := map[string]uint64{"random": place, "hash": xxhash.Sum64String(key), "numeric": number / 3}[by] % uint64(ranks)
		shares[to] = append(shares[to], all[number])
	}
	return shares
}

func TestShufflesOfAnySizeWorldAndBudgetMatchOneProcess(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(choices ...int64) int64 { return choices[random.IntN(len(choices))] }
			world, onFirstNode := make([]roster.Rank, 1+seed), 1+random.IntN(int(1+seed))
			for i := range world {
				world[i] = roster.Rank{Role: "train", Rank: i, Node: min(i/onFirstNode, 1)}
			}
			j := startAttempt(t, world, 0, nil)
			for _, by := range []string{"random", "hash", "numeric"} {
				var all []string
				given := make([][]string, len(world))
				for i := range given {
					for range pick(0, 1, 40, 2000) {
						all = append(all, fmt.Sprint(len(all)/3, " ", len(all), strings.Repeat("x", random.IntN(200))))
						given[i] = append(given[i], all[len(all)-1])
					}
				}
				options := rank.ShuffleOptions{By: rank.ShuffleMode(by), Seed: seed, ShuffleTuning: rank.ShuffleTuning{
					PackageBytes: pick(0, 100, 9000), InFlight: pick(0, 1, 5), MemoryBytes: pick(0, 1, 100_000), SpillDir: t.TempDir(),
				}}
				shares := make([][]string, len(world))
				j.each(func(index int, s *rank.Session) error {
					share, err := s.Shuffle(j.ctx, pack(given[index]), options)
					if err != nil {
						return err
					}
					for i := range share.Len() {
						shares[index] = append(shares[index], string(share.At(i)))
					}
					return share.Close()
				})
				require.Equal(t, dealInOneProcess(all, len(world), by, seed), shares, by)
			}
		})
	}
}
