package console

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

// Tensors prints a table of live tensors.
func (c *Console) Tensors(tensors []client.Tensor) {
	rows := [][]string{{"NAME", "TYPE", "SHAPE", "PERSISTENT", "SIZE", "READ", "WRITTEN", "ROWS BY NODE"}}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	for _, tensor := range tensors {
		persistent := "no"
		if tensor.Persistent {
			persistent = "yes"
		}
		var shards []string
		for _, shard := range tensor.Shards {
			if shard.Stop > shard.Start {
				shards = append(shards, fmt.Sprintf("%s %d:%d", shard.Node, shard.Start, shard.Stop))
			}
		}
		shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(tensor.Shape), "[]"), " ", "x")
		rows = append(rows, []string{
			tensor.Name, tensor.Type, shape, persistent, size(tensor.Bytes), size(tensor.ReadBytes), size(tensor.WrittenBytes), words.List(shards),
		})
	}
	c.Table(rows)
}
