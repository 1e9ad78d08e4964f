package schedule

import (
	"cmp"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// appetite is what a role asks of each of its nodes.
type appetite struct {
	count   job.RankCount
	gpus    *int // for each rank, if the job says
	builtin bool
}

func appetiteOf(spec job.Spec, role job.Role) appetite {
	return appetite{count: role.RanksPerNode, gpus: spec.GPUsFor(role), builtin: spec.Builtin}
}

func (a appetite) needsGPUs() bool { return a.count.Per == job.PerGPU || a.gpus != nil && *a.gpus > 0 }

func (a appetite) shunsGPUs() bool {
	return !a.needsGPUs() && (a.count.Per == job.PerCPU || a.gpus != nil)
}

// meantFor reports whether n is the kind of node that the role would rather have.
func (a appetite) meantFor(n *node.Node) bool { return a.shunsGPUs() == (len(n.GPUs) == 0) }

// demand is what a role's ranks would take of one node.
type demand struct{ ranks, gpusPerRank, slots int }

// on reports false if the role cannot run on this kind of node.
func (a appetite) on(n *node.Node) (demand, bool) {
	if a.builtin {
		return demand{ranks: a.count.Exactly}, true
	}
	if len(n.GPUs) == 0 {
		ranks := cmp.Or(a.count.Exactly, min(n.CPUs, n.Slots))
		return demand{ranks: ranks, slots: ranks}, ranks > 0 && !a.needsGPUs()
	}
	d := demand{ranks: a.count.Exactly, gpusPerRank: 1}
	if a.shunsGPUs() {
		d.gpusPerRank = 0
	} else if a.gpus != nil {
		d.gpusPerRank = *a.gpus
	}
	switch {
	case a.count.Per == "":
	case a.count.Per == job.PerCPU || d.gpusPerRank == 0:
		d.ranks = n.CPUs
	default:
		d.ranks = min(len(n.GPUs), n.Slots) / d.gpusPerRank
	}
	d.slots = d.ranks * d.gpusPerRank
	return d, d.ranks > 0 && d.gpusPerRank <= len(n.GPUs)
}

// Slots returns the most slots that the job could take of a node like n, or false
// if some role needs more GPUs than it has.
func Slots(spec job.Spec, n node.Node) (slots int, possible bool) {
	for _, role := range spec.Roles {
		d, possible := appetiteOf(spec, role).on(&n)
		if !possible {
			return 0, false
		}
		slots += d.slots
	}
	return slots, true
}
