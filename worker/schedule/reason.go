package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/internal/words"
)

// shortage says what a job lacks: "needs 4 nodes with 8 free slots; 3 have them".
func shortage(spec job.Spec, hosts []*host) string {
	if spec.Builtin {
		return "needs " + words.Count(spec.Roles[0].Nodes.Min, "node")
	}
	var needs []string
	for _, role := range spec.Roles {
		need := fmt.Sprintf("needs %s with %s", words.Count(role.Nodes.Min, "node"), slotsWanted(spec, role))
		if len(spec.Roles) > 1 {
			need = "role " + role.Name + " " + need
		}
		have := 0
		for _, h := range hosts {
			if h.fits(spec, role, h.free) {
				have++
			}
		}
		switch {
		case have >= role.Nodes.Min:
			needs = append(needs, need)
		case have == 1:
			return need + "; 1 has them"
		default:
			return fmt.Sprintf("%s; %d have them", need, have)
		}
	}
	return strings.Join(needs, " and ") + "; there is room for each, but not for all at once"
}

func slotsWanted(spec job.Spec, role job.Role) string {
	count, gpusPerRank := role.RanksPerNode, spec.GPUsFor(role)
	switch {
	case count.Per != "" && needsGPUs(spec, role):
		return "GPUs, all of them free"
	case count.Per != "":
		return "all slots free"
	case needsGPUs(spec, role):
		return words.Count(count.Exactly**gpusPerRank, "free GPU")
	default:
		return words.Count(count.Exactly, "free slot")
	}
}

// tooLarge explains that waiting for other jobs to end will not help.
func tooLarge(spec job.Spec, hosts []*host, nodes []node.Node) string {
	var notes []string
	for _, name := range spec.On {
		if !slices.ContainsFunc(nodes, func(n node.Node) bool { return n.Name == name }) {
			notes = append(notes, "no node is named "+name)
		}
	}
	size := words.Count(len(hosts), "node") + " ready"
	if len(spec.On) > 0 {
		size += " among " + words.List(spec.On)
	}
	if len(hosts) > 0 {
		largest := slices.MaxFunc(hosts, func(a, b *host) int { return a.Slots - b.Slots })
		size += ", the largest with " + words.Count(largest.Slots, "slot")
	}
	return " (" + strings.Join(append(notes, "the cluster has "+size), "; ") + ")"
}
