package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func TestARoundIsAsFarAsItsSlowestNode(t *testing.T) {
	nodes := map[string]job.Shuffle{
		"a": {Phase: job.ShuffleOrdering, Done: 1, Total: 15, ReadRecords: 10, ReceivedBytes: 300},
		"b": {Phase: job.ShuffleExchanging, Done: 8, Total: 10, ReadRecords: 8, ReceivedBytes: 100},
	}
	r := renderShuffle(store.Shuffle{Nodes: nodes})
	assert.Equal(t, []any{openapi.ShufflePhaseExchanging, int64(18), int64(20), int64(400), 1.5}, []any{r.Phase, r.Done, r.Total, r.ReceivedBytes, r.Skew})

	nodes["c"] = job.Shuffle{Phase: job.ShuffleFailed, Error: "the disk is full"}
	r = renderShuffle(store.Shuffle{Nodes: nodes})
	assert.Equal(t, []any{openapi.ShufflePhaseFailed, "the disk is full"}, []any{r.Phase, *r.Error})
}
