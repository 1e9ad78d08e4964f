package schedule

import (
	"cmp"
	"slices"

	"github.com/rankyard/rankyard/internal/node"
)

// host is a node's ledger while a plan is made.
type host struct {
	*node.Node
	index    int            // among the hosts, which are in order of name
	free     int            // below 0 if the agent came back with fewer slots than are held
	leaving  int            // held by attempts that are about to end
	yielding bool           // some of those were preempted
	gpuUsers map[string]int // ranks on each GPU
	claims
}

// usableHosts leaves out a node that has come back until it has killed its stale ranks.
func usableHosts(nodes []node.Node) []*host {
	var hosts []*host
	for _, n := range slices.SortedFunc(slices.Values(nodes), func(a, b node.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		if n.State != node.Ready || slices.ContainsFunc(n.Holds, func(h node.Hold) bool { return h.Stale }) {
			continue
		}
		n = n.WithoutIntruded()
		h := &host{Node: &n, index: len(hosts), free: n.Slots, gpuUsers: map[string]int{}, claims: claims{open: map[int]int{}}}
		for _, hold := range n.Holds {
			h.free -= hold.Slots
			for _, gpu := range hold.GPUs {
				h.gpuUsers[gpu]++
			}
		}
		hosts = append(hosts, h)
	}
	return hosts
}

// unwanted returns the free slots that no waiting job keeps.
func (h *host) unwanted() int { return h.free - h.kept }

// takeGPUs hands each rank the least used GPUs. Those are unused ones, unless the
// node was given more slots than it has GPUs.
func (h *host) takeGPUs(d demand) [][]string {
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

// part is some of a host's slots.
type part struct {
	host  *host
	slots int
}

// room is a number of slots for each host, by its index. It may be below 0.
type room []int

func (p *planner) measure(slots func(*host) int) room {
	r := make(room, len(p.hosts))
	for i, h := range p.hosts {
		r[i] = slots(h)
	}
	return r
}

func (r room) has(p part) bool { return p.slots <= max(r[p.host.index], 0) }

func (r room) add(parts ...part) {
	for _, p := range parts {
		r[p.host.index] += p.slots
	}
}

func (r room) remove(parts ...part) {
	for _, p := range parts {
		r[p.host.index] -= p.slots
	}
}
