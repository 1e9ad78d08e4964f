package console

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

// Nodes prints a table of nodes.
func (c *Console) Nodes(nodes []client.Node) {
	rows := [][]string{{"NAME", "STATE", "ADDRESS", "FREE SLOTS", "GPUS", "JOBS", "REASON"}}
	for _, n := range nodes {
		state, gpus := string(n.State), "-"
		if n.State != client.NodeStateReady {
			state += ", seen " + humanize.Time(n.LastSeenAt)
		}
		var reason string
		if r := n.Restriction; r != nil {
			kind := string(r.Kind)
			if r.Kind == client.RestrictionKindDraining && len(n.Jobs) == 0 {
				kind = "drained"
			}
			state, reason = strings.TrimSuffix(kind+", "+state, ", ready"), r.Reason
		}
		if len(n.GPUs) > 0 {
			gpus = fmt.Sprintf("%d x %s", len(n.GPUs), n.GPUs[0].Name)
		}
		rows = append(rows, []string{
			n.Name, state, n.Address, fmt.Sprintf("%d of %d", n.FreeSlots, n.Slots), gpus, words.List(n.Jobs), reason,
		})
	}
	c.Table(rows)
}
