package storage

import (
	"testing"
	"time"
)

// ShortenPauses makes retries quick until the test ends.
func ShortenPauses(t testing.TB) { setUntilEnd(t, &firstPause, 2*time.Millisecond) }

// SetPageSize makes listings page early until the test ends.
func SetPageSize(t testing.TB, size int) { setUntilEnd(t, &pageSize, size) }

// SetStallTimeout sets StallTimeout until the test ends.
func SetStallTimeout(t testing.TB, limit time.Duration) { setUntilEnd(t, &StallTimeout, limit) }

func setUntilEnd[T any](t testing.TB, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}
