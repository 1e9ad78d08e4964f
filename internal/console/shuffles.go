package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rankyard/rankyard/api/client"
)

// Shuffles prints a table of rounds.
func (c *Console) Shuffles(rounds []client.Shuffle) {
	rows := [][]string{{"ATTEMPT", "ROLE", "NAME", "PHASE", "PROGRESS", "NODES", "RECORDS", "READ", "SENT", "SPILLED", "SKEW", "TIME", "ERROR"}}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	for _, round := range rounds {
		phase, progress := string(round.Phase), "-"
		if round.Throttled {
			phase += ", throttled"
		}
		if round.Total > 0 {
			progress = fmt.Sprintf("%d%%", 100*round.Done/round.Total)
		}
		rows = append(rows, []string{
			strconv.Itoa(round.Attempt), round.Role, round.Name, phase, progress, strconv.Itoa(len(round.Nodes)),
			humanize.Comma(round.ReceivedRecords), size(round.ReadBytes), size(round.SentBytes), size(round.SpilledBytes),
			fmt.Sprintf("%.2f", round.Skew), elapsed(&round.StartedAt, &round.At), shorten(*cmp.Or(round.Error, new(""))),
		})
	}
	c.Table(rows)
}

// ShuffleBar draws a round's progress on a terminal, below any notices. Nil takes the bar away.
func (c *Console) ShuffleBar(round *client.Shuffle) {
	var overlay []string
	if round != nil {
		overlay = []string{shuffleBar(*round)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(overlay)
}

func shuffleBar(round client.Shuffle) string {
	const width = 40
	var bar strings.Builder
	state := decor.Statistics{AvailableWidth: width, RequestedWidth: width, Total: round.Total, Current: round.Done}
	_ = mpb.BarStyle().Build().Fill(&bar, state) // a strings.Builder takes everything
	amount := fmt.Sprintf("%s of %s records", humanize.Comma(round.Done), humanize.Comma(round.Total))
	if round.Phase == client.ShufflePhaseSurveying {
		amount = fmt.Sprintf("%s of %s", humanize.IBytes(uint64(round.Done)), humanize.IBytes(uint64(round.Total)))
	}
	if round.SpilledBytes > 0 {
		amount += fmt.Sprintf(", %s spilled", humanize.IBytes(uint64(round.SpilledBytes)))
	}
	return fmt.Sprintf("%-10s %s %s", round.Phase, &bar, amount)
}
