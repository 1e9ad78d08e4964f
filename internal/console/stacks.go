package console

import (
	"fmt"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stacks"
	"github.com/rankyard/rankyard/internal/words"
)

// Stacks prints each group of ranks with its stack.
func (c *Console) Stacks(all client.Stacks) {
	if !all.Live {
		c.Notify(fmt.Sprintf("these stacks were kept when attempt %d hung", all.Attempt))
	}
	for i, group := range all.Groups {
		ids := make([]job.RankID, len(group.Ranks))
		for at, rank := range group.Ranks {
			ids[at] = job.RankID{Role: group.Role, Rank: rank}
		}
		heading := fmt.Sprintf("%s on %s: %s", words.Count(len(ids), "rank"), words.List(group.Nodes), stacks.Ranks(ids))
		if group.Waiting {
			heading += ", waiting for others"
		}
		if group.Stopped {
			heading += ", stopped by a signal"
		}
		if group.Odd {
			heading += " (stands out)"
		}
		if i > 0 {
			fmt.Fprintln(c.Out)
		}
		printIndented(c.Out, heading, group.Text)
	}
}
