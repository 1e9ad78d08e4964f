package schedule

import (
	"slices"
	"sort"

	"github.com/rankyard/rankyard/internal/job"
)

// victim is a tenant that gives up its surplus, or all that it has.
type victim struct {
	*tenant
	whole bool
}

// with returns the room that there would be after the victims.
func (r room) with(victims []victim) room {
	r = slices.Clone(r)
	for _, v := range victims {
		r.add(v.surplus...)
		if v.whole {
			r.add(v.core...)
		}
	}
	return r
}

// candidates returns all that the job may ask of others, the cheapest first.
func (p *planner) candidates(q *request) []victim {
	var all []victim
	for _, t := range p.tenants {
		if !t.restartable || t.Spec.Priority > q.Spec.Priority {
			continue
		}
		if whole := len(t.core) > 0 && (t.Spec.Priority < q.Spec.Priority || t.overtook(q)); whole || len(t.surplus) > 0 {
			all = append(all, victim{t, whole})
		}
	}
	return all
}

// fewest picks from candidates that together let the job start a set of which none can be spared.
func (q *request) fewest(candidates []victim, soon room) []victim {
	enough := candidates[:sort.Search(len(candidates), func(n int) bool { return q.fits(soon.with(candidates[:n])) })]
	// Only those on the hosts of one layout are worth a closer look.
	hosts := hostsOf(q.fit(soon.with(enough), func(option part) int64 { return lack(option, soon[option.host.index]) }).parts())
	enough = slices.DeleteFunc(enough, func(v victim) bool {
		return !slices.ContainsFunc(slices.Concat(v.core, v.surplus), func(held part) bool { return hosts[held.host] })
	})
	r := soon.with(enough)
	spare := func(parts []part) bool {
		if r.remove(parts...); q.fits(r) {
			return true
		}
		r.add(parts...)
		return false
	}
	var needed []victim
	for _, v := range slices.Backward(enough) {
		if v.whole = v.whole && !spare(v.core); v.whole || !spare(v.surplus) {
			needed = append(needed, v)
		}
	}
	slices.Reverse(needed)
	return needed
}

func (p *planner) evict(v victim, q *request) {
	why := job.Failure{Kind: job.FailurePreempted, For: q.ID}
	switch {
	case !v.whole:
		why.Kind, why.Message = job.FailureResized, "shrinking to make room for job "+q.ID
	case v.Spec.Priority < q.Spec.Priority:
		why.Message = "preempted by job " + q.ID + ", which has a higher priority"
	default:
		why.Message = "preempted by job " + q.ID + ", which was ahead of it in the queue"
	}
	p.interrupt(v.tenant, why)
	v.leave(v.whole, true)
}
