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
	rows := [][]string{{"NAME", "STATE", "ADDRESS", "FREE SLOTS", "GPUS", "LOAD", "JOBS", "REASON"}}
	for _, n := range nodes {
		state, gpus := string(n.State), "-"
		if n.State != client.NodeStateReady {
			state += ", seen " + humanize.Time(n.LastSeenAt)
		}
		var reasons []string
		if r := n.Restriction; r != nil {
			kind := string(r.Kind)
			if r.Kind == client.RestrictionKindDraining && len(n.Jobs) == 0 {
				kind = "drained"
			}
			if state = strings.TrimSuffix(kind+", "+state, ", ready"); r.Reason != "" {
				reasons = []string{r.Reason}
			}
		}
		if len(n.GPUs) > 0 {
			gpus = fmt.Sprintf("%d x %s", len(n.GPUs), n.GPUs[0].Name)
		}
		rows = append(rows, []string{
			n.Name, state, n.Address, fmt.Sprintf("%d of %d", n.FreeSlots, n.Slots), gpus, describeLoad(n.Load),
			words.List(n.Jobs), strings.Join(append(reasons, outsideUse(n)...), "; "),
		})
	}
	c.Table(rows)
}

func describeLoad(load *client.Load) string {
	if load == nil {
		return "-"
	}
	text := fmt.Sprintf("CPU %.0f%%, memory %d%%", 100*load.CPUShare, 100*load.UsedMemoryBytes/max(load.MemoryBytes, 1))
	if len(load.GPUs) == 0 {
		return text
	}
	sum := 0.0
	for _, gpu := range load.GPUs {
		sum += gpu.Share
	}
	return fmt.Sprintf("%s, GPU %.0f%%", text, 100*sum/float64(len(load.GPUs)))
}

// outsideUse names each process once, with all the GPUs that it holds.
func outsideUse(n client.Node) (notes []string) {
	var holders []client.OutsideProcess
	held := map[client.OutsideProcess][]string{}
	for _, gpu := range n.GPUs {
		for _, process := range gpu.HeldBy {
			if held[process] = append(held[process], gpu.Index); len(held[process]) == 1 {
				holders = append(holders, process)
			}
		}
	}
	for _, process := range holders {
		notes = append(notes, fmt.Sprintf("outside process %d (%s) holds GPU %s", process.PID, process.Program, strings.Join(held[process], ",")))
	}
	return notes
}
