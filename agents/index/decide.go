package index

// standing is where an index's trainers are in its cycle. It is the same on all of them.
type standing struct {
	maxStale, minBetween int64

	hasVersion bool
	builtAt    int64 // of the version in use
	building   bool
	handedAt   int64 // the step of the last weights that were handed over, or of the version in use
}

// plan is what trainers do at a step, in this order. If they are to go again, they then plan anew.
type plan struct{ wait, adopt, hand, again bool }

func (s standing) isStale(step int64) bool { return !s.hasVersion || step-s.builtAt > s.maxStale }

// decide takes whether the build under way has been published.
func (s standing) decide(step int64, published bool) (p plan) {
	p.adopt = s.building && (published || s.isStale(step))
	if p.wait = p.adopt && !published; p.adopt {
		s = s.afterAdopting()
	}
	p.again = s.isStale(step)
	p.hand = !s.building && (p.again || step-s.handedAt >= s.minBetween)
	return p
}

func (s standing) afterAdopting() standing {
	s.hasVersion, s.builtAt, s.building = true, s.handedAt, false
	return s
}

func (s standing) afterHanding(step int64) standing {
	s.building, s.handedAt = true, step
	return s
}
