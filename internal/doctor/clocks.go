package doctor

import "time"

// Beyond this, the lines and points of different nodes are visibly out of order.
const clockTolerance = 2 * time.Second

// offset bounds by how much one clock is ahead of another. A slow answer widens
// it, so that delay is never taken for a wrong clock.
type offset struct{ least, most time.Duration }

// offsetOf takes a time that another clock showed at some moment between two of this machine's.
func offsetOf(theirs, asked, answered time.Time) offset {
	return offset{least: theirs.Sub(answered), most: theirs.Sub(asked)}
}

// from turns two offsets from one clock into the first's offset from the second.
func (o offset) from(other offset) offset { return offset{o.least - other.most, o.most - other.least} }

// judge takes an offset from the server's clock.
func (o offset) judge(whose string) Finding {
	const remedy = "turn on time synchronisation there and on the server's machine: sudo timedatectl set-ntp true"
	switch {
	case o.least > clockTolerance:
		return Clocks.found(Failed, "%s clock is at least %s ahead of the server's", whose, o.least.Truncate(time.Second)).remedy(remedy)
	case o.most < -clockTolerance:
		return Clocks.found(Failed, "%s clock is at least %s behind the server's", whose, -o.most.Truncate(time.Second)).remedy(remedy)
	}
	bound := max(o.most, -o.least, clockTolerance) + time.Second - 1
	return Clocks.found(OK, "%s clock is within %s of the server's", whose, bound.Truncate(time.Second))
}
