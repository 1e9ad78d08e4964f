package progress

import (
	"slices"
	"time"
)

const (
	// Marks this far apart are few at any speed, and steps that arrive in a burst make only one.
	markSpacing = 500 * time.Millisecond
	// What lies further back is forgotten, so a past stall does not drag the speed down.
	speedSpan = 10 * time.Second
)

// speedometer keeps when the furthest step rose: within speedSpan, and always the last two times.
type speedometer struct{ marks []mark }

type mark struct {
	step int64
	at   time.Time
}

func (s *speedometer) reach(step int64, now time.Time) {
	if len(s.marks) > 0 && now.Sub(s.marks[len(s.marks)-1].at) < markSpacing {
		return
	}
	s.marks = append(s.marks, mark{step, now})
	for len(s.marks) > 2 && now.Sub(s.marks[0].at) > speedSpan {
		s.marks = slices.Delete(s.marks, 0, 1)
	}
}

// perSecond is 0 before the second mark, and once the next is long overdue.
func (s *speedometer) perSecond(now time.Time) float64 {
	if len(s.marks) < 2 {
		return 0
	}
	first, last := s.marks[0], s.marks[len(s.marks)-1]
	took := last.at.Sub(first.at)
	if now.Sub(last.at) > 2*max(took, speedSpan) {
		return 0
	}
	return (float64(last.step) - float64(first.step)) / took.Seconds()
}
