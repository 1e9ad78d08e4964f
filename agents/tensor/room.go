//go:build linux

package tensor

import (
	"fmt"
	"os"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/internal/words"
)

// room is the memory that a node has free for shards.
type room struct {
	Machine string // which several nodes may share
	Bytes   int64
}

func measure() room {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	host, _ := os.Hostname() // containers on one kernel may each have their own limit
	return room{string(boot) + host, memory.Measure().Spare()}
}

func checkRoom(l layout, rooms []room, nodes []roster.Node) error {
	needed, sharers := map[string]int64{}, map[string][]string{}
	for node, r := range rooms {
		rows := l.rangeOn(node)
		needed[r.Machine] += (rows[1] - rows[0]) * l.rowBytes()
		sharers[r.Machine] = append(sharers[r.Machine], nodes[node].Name)
	}
	for _, r := range rooms {
		if needed[r.Machine] > r.Bytes {
			return fmt.Errorf("a tensor of %s does not fit: it needs %d bytes on the machine of %s, where %d bytes are free",
				l.Array, needed[r.Machine], words.List(sharers[r.Machine]), r.Bytes)
		}
	}
	return nil
}
