package schedule

import "slices"

// claims is what waiting jobs keep of a host. It may be more than the host has.
type claims struct {
	kept    int         // slots
	firm    int         // of those, for jobs that are about to start: there is no gap to fill
	open    map[int]int // by priority, those that any job of that priority may fill
	keptFor string      // the first of the jobs
}

// available returns the free slots that the job may take: unwanted ones, and the gaps that it may fill.
func (q *request) available(h *host) int {
	if q.restartable {
		return h.free - h.firm
	}
	return h.unwanted() + h.open[q.Spec.Priority]
}

// wait keeps what a job needs that cannot start now, has others make way if that helps, and says why it waits.
func (p *planner) wait(q *request) string {
	capacity := p.measure(func(h *host) int { return h.Slots })
	if !q.fits(capacity) {
		return p.tooLarge(q)
	}
	reason := p.obstacle(q)
	soon := p.measure(func(h *host) int { return q.available(h) + h.leaving })
	victims := p.candidates(q)
	reach := soon.with(victims)
	if !q.fits(reach) {
		p.block(q, reach, capacity)
		return reason
	}
	victims = q.fewest(victims, soon)
	chosen := q.fit(soon.with(victims), func(option part) int64 { return lack(option, q.available(option.host)) })
	for _, v := range victims {
		p.evict(v, q)
	}
	for _, need := range chosen.parts() {
		h := need.host
		h.firm = max(h.firm, h.free-q.available(h)) + need.slots // also the gaps that it may not fill: it starts on top of them
		q.keep(need)
		if h.yielding {
			reason = "waits for other jobs to save and make way"
		}
	}
	return reason
}

// block keeps slots for a job that has to wait until others end of their own accord.
// Reach is what it could have by interrupting all that it may.
func (p *planner) block(q *request, reach, capacity room) {
	for _, h := range p.hosts {
		reach[h.index] += h.unwanted() - q.available(h) // a gap is no place to wait in
	}
	unfilled, filledAt := slices.Clone(reach), make([]int64, len(p.hosts))
	for _, t := range p.tenants {
		if !t.restartable && t.overtook(q) {
			unfilled.add(t.core...)
			for _, held := range t.core {
				filledAt[held.host.index] = max(filledAt[held.host.index], t.since.UnixNano())
			}
		}
	}
	// If only fillers are in its way, no more may follow. It waits for the oldest of them:
	// going by the fewest could lead it from each generation to the next.
	chosen := q.fit(unfilled, func(option part) int64 {
		if reach.has(option) {
			return 0
		}
		return filledAt[option.host.index]
	})
	open := chosen == nil
	if open {
		chosen = q.fit(capacity, func(option part) int64 { return lack(option, reach[option.host.index]) })
	}
	for _, need := range chosen.parts() {
		q.keep(need)
		if open {
			need.host.open[q.Spec.Priority] += need.slots
		}
	}
}

func (q *request) keep(need part) {
	if need.host.keptFor == "" {
		need.host.keptFor = q.ID
	}
	need.host.kept += need.slots
}

func lack(option part, slots int) int64 {
	if option.slots == 0 {
		return 0
	}
	return int64(max(option.slots-slots, 0))
}
