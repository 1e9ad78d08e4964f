package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
)

// Checkpoints prints a table of checkpoints.
func (c *Console) Checkpoints(checkpoints []client.Checkpoint) {
	rows := [][]string{{"STEP", "KIND", "STATE", "ROLE", "SIZE", "SAVED", "BLOCKED", "TO DURABLE", "PATH", "NODES", "ID", "ERROR"}}
	for _, row := range checkpoints {
		state := string(row.State)
		if row.Pinned {
			state += ", pinned"
		}
		rows = append(rows, []string{
			strconv.FormatInt(row.Step, 10), string(row.Kind), state, row.Role, humanize.IBytes(uint64(row.Bytes)), humanize.Time(row.At),
			seconds(&row.BlockedSeconds), seconds(row.ToDurableSeconds), cmp.Or(row.Path, "-"), cmp.Or(strings.Join(row.Nodes, ","), "-"),
			row.ID, shorten(*cmp.Or(row.Error, new(""))),
		})
	}
	c.Table(rows)
}

func seconds(amount *float64) string {
	if amount == nil {
		return "-"
	}
	return time.Duration(*amount * float64(time.Second)).Round(time.Millisecond).String()
}
