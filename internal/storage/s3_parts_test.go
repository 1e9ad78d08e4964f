package storage

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlanParts(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		size, count, length int64
	}{
		{0, 1, 0},
		{16 * mib, 1, 16 * mib},
		{16*mib + 1, 2, 16 * mib},
		{160_000 * mib, 10_000, 16 * mib},
		{160_000*mib + 1, 9412, 17 * mib},
		{5 << 40, 9987, 525 * mib},
		{50_000 << 30, 10_000, 5 << 30},
	} {
		parts, err := planParts(c.size)
		require.NoError(t, err)
		assert.Equal(t, []int64{c.count, c.length}, []int64{int64(len(parts)), parts[0].length}, c.size)
		var end int64
		for _, p := range parts {
			require.Equal(t, end, p.offset)
			end += p.length
		}
		assert.Equal(t, c.size, end)
	}
	_, err := planParts(50_000<<30 + 1)
	assert.ErrorContains(t, err, "48.8 TiB")
}
