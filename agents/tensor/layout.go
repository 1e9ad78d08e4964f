//go:build linux

package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/partition"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const (
	maxNameBytes = 200
	unnamedMark  = "~"
)

// layout is what all nodes know of a tensor. Its part i has the rows from Bounds[i] to Bounds[i+1], and is on Nodes[i].
type layout struct {
	arrayfile.Array
	ID         int64
	Name       string
	Persistent bool
	Torch      bool
	Bounds     []int64
	Nodes      []int
}

func (l layout) rows() int64 { return l.Shape[0] }

func (l layout) rowBytes() int64 {
	size, _ := arrayfile.ItemBytes(l.Type) // it has been checked
	for _, length := range l.Shape[1:] {
		size *= length
	}
	return size
}

func (l layout) partOf(row int64) int {
	return sort.Search(len(l.Nodes), func(part int) bool { return l.Bounds[part+1] > row })
}

func (l layout) rangeOn(node int) [2]int64 { return [2]int64(l.Bounds[slices.Index(l.Nodes, node):]) }

func (l layout) placedLike(other layout) bool {
	return slices.Equal(l.Bounds, other.Bounds) && slices.Equal(l.Nodes, other.Nodes)
}

func checkOpen(open protocol.OpenTensor) error {
	size, known := arrayfile.ItemBytes(open.Type)
	switch {
	case !known:
		return fmt.Errorf("a tensor holds numbers or booleans, not %s", open.Type)
	case len(open.Shape) == 0:
		return errors.New("a tensor's shape needs at least one length, its number of rows")
	case open.Persistent && open.Name == "":
		return errors.New("a persistent tensor needs a name")
	case len(open.Name) > maxNameBytes || strings.Contains(open.Name, unnamedMark) || strings.ContainsFunc(open.Name, unicode.IsControl):
		return fmt.Errorf("a tensor's name has at most %d bytes, and no %s or control character: %.60q", maxNameBytes, unnamedMark, open.Name)
	}
	for _, length := range open.Shape {
		if length < 0 || length > math.MaxInt64/2/size {
			return fmt.Errorf("there can be no tensor of %s", arrayfile.Array{Type: open.Type, Shape: open.Shape})
		}
		size *= max(length, 1)
	}
	return nil
}

// plan lays out a tensor for a role, whose own nodes come first.
func (s *Service) plan(open protocol.OpenTensor, role string) (l layout, err error) {
	if err := checkOpen(open); err != nil {
		return l, err
	}
	l = layout{Array: arrayfile.Array{Type: open.Type, Shape: open.Shape}, Name: open.Name, Persistent: open.Persistent, Torch: open.Torch}
	l.Nodes = nodesOf(s.roster, role)
	for node := range s.roster.Nodes {
		if !slices.Contains(l.Nodes, node) {
			l.Nodes = append(l.Nodes, node)
		}
	}
	switch p := open.Partition; {
	case p.Like != 0:
		like, err := s.table(p.Like)
		if err != nil {
			return l, err
		}
		l.Bounds, l.Nodes = like.Bounds, like.Nodes
	case p.DGL != nil:
		if l.Bounds, err = partition.FromDGL([]byte(p.DGL.Config), p.DGL.NodeType, p.DGL.EdgeType); err != nil {
			return l, fmt.Errorf("the partition file: %w", err)
		}
		l.Bounds = fold(l.Bounds, len(l.Nodes))
	case p.Bounds != nil:
		l.Bounds = p.Bounds
	default:
		for part := range len(l.Nodes) + 1 {
			l.Bounds = append(l.Bounds, spans.Cut(l.rows(), part, len(l.Nodes)))
		}
	}
	return l, checkBounds(l)
}

func checkBounds(l layout) error {
	switch last := len(l.Bounds) - 1; {
	case last != len(l.Nodes) || l.Bounds[0] != 0 || !slices.IsSorted(l.Bounds):
		return fmt.Errorf("a partition over the job's %s is %d boundaries that rise from 0 to the number of rows, not %.200s",
			words.Count(len(l.Nodes), "node"), len(l.Nodes)+1, fmt.Sprint(l.Bounds))
	case l.Bounds[last] != l.rows():
		return fmt.Errorf("the partition has %d rows, and the shape %d", l.Bounds[last], l.rows())
	}
	return nil
}

// fold fits partitions to a number of nodes: neighbours share one, or the last nodes get none.
func fold(bounds []int64, nodes int) []int64 {
	parts, folded := len(bounds)-1, make([]int64, nodes+1)
	for node := range folded {
		folded[node] = bounds[min(int(spans.Cut(int64(max(parts, nodes)), node, nodes)), parts)]
	}
	return folded
}

func nodesOf(r roster.Roster, role string) (nodes []int) {
	for _, index := range r.Members(role) {
		nodes = append(nodes, r.Ranks[index].Node)
	}
	return slices.Compact(nodes)
}

// shareOf divides all rows among a rank's role. Each keeps to its own node, unless some rows are on none of theirs.
func (l layout) shareOf(r roster.Roster, index int) [2]int64 {
	self := r.Ranks[index]
	peers, rows, covered := r.Members(self.Role), [2]int64{0, l.rows()}, int64(0)
	for _, node := range nodesOf(r, self.Role) {
		held := l.rangeOn(node)
		covered += held[1] - held[0]
	}
	if covered == l.rows() {
		peers, rows = slices.DeleteFunc(peers, func(peer int) bool { return r.Ranks[peer].Node != self.Node }), l.rangeOn(self.Node)
	}
	return portion(rows, slices.Index(peers, index), len(peers))
}

func portion(rows [2]int64, part, parts int) [2]int64 {
	return [2]int64{rows[0] + spans.Cut(rows[1]-rows[0], part, parts), rows[0] + spans.Cut(rows[1]-rows[0], part+1, parts)}
}

func (l layout) describe(r roster.Roster, index int) protocol.Tensor {
	return protocol.Tensor{
		ID: l.ID, Name: l.Name, Type: l.Type, Shape: l.Shape, Torch: l.Torch,
		Bounds: l.Bounds, Local: l.rangeOn(r.Self), Own: l.shareOf(r, index),
	}
}
