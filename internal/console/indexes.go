package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/words"
)

// IndexVersions prints a table of the versions that a job has built or used.
func (c *Console) IndexVersions(jobID string, versions []client.IndexVersion) {
	rows := [][]string{{"INDEX", "VERSION", "STATE", "STEP", "WEIGHTS", "VECTORS", "SIZE", "BUILD", "ADOPTED", "WAITED", "PATH", "NODES", "ERROR"}}
	for _, v := range versions {
		name, state, adopted := v.Name(), string(v.State), "-"
		if v.Job != jobID {
			name += " of " + v.Job
		}
		if v.Pinned {
			state += ", pinned"
		}
		if v.AdoptedAtStep != nil {
			adopted = fmt.Sprint(*v.AdoptedAtStep)
		}
		rows = append(rows, []string{
			v.Index, name, state, fmt.Sprint(v.BuiltAtStep), cmp.Or(v.Weights, "-"), fmt.Sprint(v.Vectors), humanize.IBytes(uint64(v.Bytes)),
			seconds(v.BuildSeconds), adopted, seconds(&v.WaitedSeconds), cmp.Or(v.Path, "-"), cmp.Or(strings.Join(v.Nodes, ","), "-"),
			shorten(*cmp.Or(v.Error, new(""))),
		})
	}
	c.Table(rows)
}

// Hits prints a table of what a search has found, and says on standard error in which version.
func (c *Console) Hits(hits client.IndexHits) {
	c.Notify(fmt.Sprintf("searched version %d.%d, from the weights of step %d", hits.Attempt, hits.Number, hits.BuiltAtStep))
	rows := [][]string{{"QUERY", "ID", "SCORE"}}
	for query, ids := range hits.IDs {
		for i, id := range ids {
			rows = append(rows, []string{strconv.Itoa(query), fmt.Sprint(id), fmt.Sprint(float32(hits.Scores[query][i]))})
		}
	}
	c.Table(rows)
}

func describeIndex(index client.Index) string {
	text := "no version yet"
	if v := index.Version; v != nil {
		text = fmt.Sprintf("version %s of step %d, %s", v.Name(), v.BuiltAtStep, v.State)
	}
	if index.Waits == 0 {
		return text + "; trainers have not waited"
	}
	return fmt.Sprintf("%s; trainers waited %s, %s in all", text, words.Count(index.Waits, "time"), seconds(&index.WaitedSeconds))
}
