package ranklog

import "time"

// A rank may log BurstBytes at once in each attempt, and earns RefillBytesPerSecond
// back. So a flood is bounded, but a long run never loses its log for good.
const (
	BurstBytes           = 64 << 20
	RefillBytesPerSecond = 16 << 10
	// LineCostBytes is added to each line's length, for its row in the database.
	LineCostBytes = 64
	// Once spent, the budget must grow to this, or a flood would be kept in crumbs.
	resumeBytes = 64 << 10
)

// budget is a token bucket whose zero value is full.
type budget struct {
	spent     float64
	updated   time.Time
	exhausted bool
}

func (b *budget) refill(now time.Time) {
	b.spent = max(b.spent-now.Sub(b.updated).Seconds()*RefillBytesPerSecond, 0)
	b.updated = now
	b.exhausted = b.exhausted && BurstBytes-b.spent < resumeBytes
}

func (b *budget) charge(length int) {
	b.spent += float64(length + LineCostBytes)
	b.exhausted = b.exhausted || b.spent >= BurstBytes
}
