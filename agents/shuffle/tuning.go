//go:build linux

package shuffle

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"runtime"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const (
	defaultInFlight, maxInFlight = 2, 64
	defaultRate                  = 64 << 20
	maxPackageBytes              = 64 << 20
)

func checkTuning(t protocol.Tuning) error {
	if min(t.PackageBytes, t.InFlight, t.BackgroundBytesPerS, t.MemoryBytes) < 0 {
		return errors.New("a shuffle's settings cannot be negative")
	}
	if t.InFlight > maxInFlight || t.PackageBytes > maxPackageBytes {
		return fmt.Errorf("in_flight is at most %d, and package_bytes at most %d", maxInFlight, maxPackageBytes)
	}
	return nil
}

func inFlight(t protocol.Tuning) int { return int(cmp.Or(t.InFlight, defaultInFlight)) }

// readers returns how many of a rank's files are read at once.
func (c crew) readers() int { return min(max(runtime.GOMAXPROCS(0)/len(c.local), 1), 4) }

// allowance divides a node's memory for a round: three quarters for records, and an
// eighth each for packages and for ordering. Each has a floor, so that any budget works.
type allowance struct {
	total, records int64
	pageBytes      int
	packageBytes   int
	limits         sorter.Limits
}

func allow(t protocol.Tuning, c crew) allowance {
	clamp := func(value, least, most int64) int64 { return min(max(value, least), most) }
	total := t.MemoryBytes
	if total == 0 {
		total = memory.Measure().Available / 4
	}
	ranks := int64(len(c.local))
	packages := int64(len(c.nodes) * (len(c.local)*max(c.readers(), 2) + 2*inFlight(t)))
	a := allowance{total: total, records: total / 4 * 3}
	a.packageBytes = int(cmp.Or(t.PackageBytes, clamp(total/8/packages, 16<<10, 1<<20)))
	a.pageBytes = 1 << (bits.Len64(uint64(clamp(total/ranks/8192, 4<<10, 64<<10))) - 1)
	a.limits = sorter.Limits{
		Buckets:     int(min(total/4/ranks/int64(a.pageBytes), 2048)),
		BucketBytes: clamp(total/16/ranks, 64<<10, 32<<20),
	}
	return a
}
