package schedule

import (
	"cmp"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// host is a node's ledger while a plan is made.
type host struct {
	node.Node
	free     int
	gpuUsers map[string]int // ranks on each GPU
	keptFor  string         // the waiting job that later ones must leave this node to
}

// usableHosts leaves out a node that has come back until it has killed its stale ranks.
func usableHosts(nodes []node.Node) []*host {
	var hosts []*host
	for _, n := range nodes {
		if n.State != node.Ready || slices.ContainsFunc(n.Holds, func(h node.Hold) bool { return h.Stale }) {
			continue
		}
		h := &host{Node: n, free: n.FreeSlots(), gpuUsers: map[string]int{}}
		for _, hold := range n.Holds {
			for _, gpu := range hold.GPUs {
				h.gpuUsers[gpu]++
			}
		}
		hosts = append(hosts, h)
	}
	return hosts
}

func allowed(hosts []*host, names []string) []*host {
	if len(names) == 0 {
		return hosts
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !slices.Contains(names, h.Name) })
}

// The three measures of a host's room, from the most generous to the least.
func (h *host) capacity() int { return h.Slots }
func (h *host) unused() int   { return h.free }
func (h *host) available() int {
	if h.keptFor != "" {
		return 0
	}
	return h.free
}

// demand is what a role's ranks would take of one host.
type demand struct{ ranks, gpusPerRank, slots int }

// demand reports false if the role cannot run on this kind of host.
func (h *host) demand(spec job.Spec, role job.Role) (demand, bool) {
	count, asked := role.RanksPerNode, spec.GPUsFor(role)
	if spec.Builtin {
		return demand{ranks: count.Exactly}, true
	}
	if len(h.GPUs) == 0 {
		ranks := cmp.Or(count.Exactly, min(h.CPUs, h.Slots))
		return demand{ranks: ranks, slots: ranks}, ranks > 0 && !needsGPUs(spec, role)
	}
	d := demand{ranks: count.Exactly, gpusPerRank: 1}
	if shunsGPUs(spec, role) {
		d.gpusPerRank = 0
	} else if asked != nil {
		d.gpusPerRank = *asked
	}
	switch {
	case count.Per == "":
	case count.Per == job.PerCPU || d.gpusPerRank == 0:
		d.ranks = h.CPUs
	default:
		d.ranks = min(len(h.GPUs), h.Slots) / d.gpusPerRank
	}
	d.slots = d.ranks * d.gpusPerRank
	return d, d.ranks > 0 && d.gpusPerRank <= len(h.GPUs)
}

func needsGPUs(spec job.Spec, role job.Role) bool {
	asked := spec.GPUsFor(role)
	return role.RanksPerNode.Per == job.PerGPU || asked != nil && *asked > 0
}

func shunsGPUs(spec job.Spec, role job.Role) bool {
	return !needsGPUs(spec, role) && (role.RanksPerNode.Per == job.PerCPU || spec.GPUsFor(role) != nil)
}

func (h *host) fits(spec job.Spec, role job.Role, room int) bool {
	d, possible := h.demand(spec, role)
	return possible && d.slots <= room
}

func (h *host) suitsAnyRole(spec job.Spec) bool {
	return slices.ContainsFunc(spec.Roles, func(role job.Role) bool { return h.fits(spec, role, h.Slots) })
}

// take hands each rank the least used GPUs. Those are unused ones, unless the
// node was given more slots than it has GPUs.
func (h *host) take(d demand) [][]string {
	h.free -= d.slots
	if d.gpusPerRank == 0 {
		return nil
	}
	byRank := make([][]string, d.ranks)
	for rank := range byRank {
		idlest := slices.SortedStableFunc(slices.Values(h.GPUs), func(a, b node.GPU) int {
			return cmp.Compare(h.gpuUsers[a.Index], h.gpuUsers[b.Index])
		})
		for _, gpu := range idlest[:d.gpusPerRank] {
			h.gpuUsers[gpu.Index]++
			byRank[rank] = append(byRank[rank], gpu.Index)
		}
	}
	return byRank
}

// Slots returns the most slots that the job could take of a node like n, or false
// if some role needs more GPUs than it has.
func Slots(spec job.Spec, n node.Node) (slots int, possible bool) {
	h := host{Node: n}
	for _, role := range spec.Roles {
		d, possible := h.demand(spec, role)
		if !possible {
			return 0, false
		}
		slots += d.slots
	}
	return slots, true
}
