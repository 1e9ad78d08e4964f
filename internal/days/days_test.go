package days_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rankyard/rankyard/internal/days"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90d": 90 * days.Day, "2W": 14 * days.Day, "1y": 365 * days.Day, "1.5d": 36 * time.Hour, "1h30m": 90 * time.Minute, "forever": 0, "never": 0,
	} {
		span, err := days.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, span, text)
		again, err := days.Parse(days.Value(span).String())
		require.NoError(t, err)
		assert.Equal(t, want, again, text)
	}
	for _, text := range []string{"", "90", "0", "0d", "-1d", "d", "1e30d", "infd", "nand", "3 months"} {
		_, err := days.Parse(text)
		assert.ErrorContains(t, err, "such as 12h, 90d", text)
	}
}
