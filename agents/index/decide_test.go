package index

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTrainersWaitOnlyAsTheBoundDemands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := standing{maxStale: rapid.Int64Range(0, 12).Draw(t, "maxStale"), minBetween: rapid.Int64Range(1, 15).Draw(t, "minBetween")}
		for step, turn := int64(0), 0; turn < 40; turn++ {
			step += rapid.Int64Range(0, 5).Draw(t, "stride")
			published := s.building && rapid.IntRange(0, 4).Draw(t, "progress") == 0
			for rounds, again := 0, true; again; rounds, published = rounds+1, false {
				require.Less(t, rounds, 2)
				p := s.decide(step, published)
				require.Equal(t, s.building && !published && s.isStale(step), p.wait)
				require.Equal(t, published || p.wait, p.adopt)
				if p.adopt {
					s = s.afterAdopting()
				}
				require.Equal(t, !s.building && (s.isStale(step) || step >= s.handedAt+s.minBetween), p.hand)
				if again = p.again; p.hand {
					s = s.afterHanding(step)
				}
			}
			require.True(t, s.hasVersion)
			require.LessOrEqual(t, step-s.builtAt, s.maxStale)
		}
	})
}
