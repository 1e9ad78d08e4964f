package partition_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rankyard/rankyard/internal/partition"
)

const shop = `{"graph_name": "shop", "num_parts": 2,
	"node_map": {"user": [[0, 3], [5, 9]], "item": [[3, 5], [9, 10]]},
	"edge_map": {"user:buys:item": [[0, 4], [9, 10]], "user:likes:item": [[4, 4], [10, 12]], "user:likes:user": [[4, 9], [12, 13]]}}`

func only(ranges string) string { return `{"node_map": {"_N": ` + ranges + `}}` }

func TestFromDGLLaysRangesEndToEnd(t *testing.T) {
	for _, c := range []struct {
		config, node, edge string
		want               []int64
	}{
		{shop, "user", "", []int64{0, 3, 7}},
		{"\uFEFF" + shop, "item", "", []int64{0, 2, 3}},
		{shop, "", "user:likes:item", []int64{0, 0, 2}},
		{shop, "", "buys", []int64{0, 4, 5}},
		{only(`[[0, 4], [0, 0], [4, 6]]`), "", "", []int64{0, 4, 4, 6}},
		{`{"edge_map": {"buys": [[2, 5]]}}`, "", "buys", []int64{0, 3}},
		{`{"edge_map": {"buys": [[2, 5]]}}`, "", "user:buys:item", []int64{0, 3}},
		{`{"num_parts": 2, "node_map": [4, 6]}`, "", "", []int64{0, 4, 6}},
		{`{"edge_map": [4, 6]}`, "", "_E", []int64{0, 4, 6}},
	} {
		bounds, err := partition.FromDGL([]byte(c.config), c.node, c.edge)
		assert.NoError(t, err, c)
		assert.Equal(t, c.want, bounds, c)
	}
}

func TestFromDGLNamesWhatIsWrong(t *testing.T) {
	for _, c := range [][4]string{
		{shop, "user", "buys", "not both"},
		{shop, "", "", `several node types, so give one: "item", "user"`},
		{shop, "users", "", `no node type "users", only "item", "user"`},
		{shop, "", "likes", `give one of "user:likes:item", "user:likes:user"`},
		{shop, "", "item:buys:user", "no edge type"},
		{"", "", "", "not JSON"},
		{"[]", "", "", "not a JSON object"},
		{"{}", "", "", "no node_map"},
		{only(`[[0, 1]]`), "", "buys", "no edge_map"},
		{`{"node_map": null}`, "", "", "no types"},
		{`{"node_map": "out/node_map.npy"}`, "", "", "not reshuffled"},
		{only(`"out/node_map.npy"`), "", "", "not reshuffled"},
		{only(`[]`), "", "", "no ranges"},
		{only(`[[0, 3], [9, 5]]`), "", "", "reversed range for partition 1"},
		{only(`[[0, 3], [2, 5]]`), "", "", "overlap"},
		{only(`[[0, 3, 4]]`), "", "", "a start and an end"},
		{only(`[[null, 3]]`), "", "", "whole numbers"},
		{only(`[[-1, 3]]`), "", "", "whole numbers"},
		{only(`[[0, 9223372036854775808]]`), "", "", "whole numbers"},
		{`{"num_parts": 3, "node_map": [4, 6]}`, "", "", "2 partitions, and num_parts is 3"},
	} {
		_, err := partition.FromDGL([]byte(c[0]), c[1], c[2])
		assert.ErrorContains(t, err, c[3], c)
	}
}
