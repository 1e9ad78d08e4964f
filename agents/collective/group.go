package collective

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Group is some of an attempt's ranks, in an order of their own. It never changes.
type Group struct {
	ledger  *ledger
	members []int       // roster indexes, by rank in the group
	rankOf  map[int]int // the reverse
	nodes   []int       // those with a member, ascending
	self    int         // this node's place among them
	placeOf []int       // by rank, its node's place
	local   []int       // the ranks on this node
}

// ledger follows a group's calls. Other nodes can speak of a group before any rank here has opened it.
type ledger struct {
	id uint64

	// Guarded by the engine's mu.
	group      *Group
	made       map[int]uint64 // calls so far, by local caller
	operations map[uint64]*operation
}

// ID is the same on every node.
func (g *Group) ID() uint64 { return g.ledger.id }

// Size returns the number of members.
func (g *Group) Size() int { return len(g.members) }

// Open returns the group with this name and these members, one of which must be on this node.
func (e *Engine) Open(name string, members []int) (*Group, error) {
	g := &Group{members: members, rankOf: map[int]int{}}
	for rank, member := range members {
		if _, twice := g.rankOf[member]; twice || member < 0 || member >= len(e.roster.Ranks) {
			return nil, protocol.Errorf(protocol.Invalid, "a group's members must be distinct ranks of the job, not %v", members)
		}
		g.rankOf[member] = rank
		g.nodes = append(g.nodes, e.roster.Ranks[member].Node)
	}
	g.nodes = slices.Compact(slices.Sorted(slices.Values(g.nodes)))
	for rank, member := range members {
		place, _ := slices.BinarySearch(g.nodes, e.roster.Ranks[member].Node)
		if g.placeOf = append(g.placeOf, place); g.nodes[place] == e.roster.Self {
			g.self, g.local = place, append(g.local, rank)
		}
	}
	if len(g.local) == 0 {
		return nil, protocol.Errorf(protocol.Invalid, "only a member can open a group")
	}
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%q%v", name, members)

	e.mu.Lock()
	defer e.mu.Unlock()
	if g.ledger = e.ledger(hash.Sum64()); g.ledger.group == nil {
		g.ledger.group = g
		e.watch(g.nodes)
	}
	return g.ledger.group, nil
}

// Group returns a group that has been opened.
func (e *Engine) Group(id uint64) (*Group, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if l := e.ledgers[id]; l != nil && l.group != nil {
		return l.group, nil
	}
	return nil, protocol.Errorf(protocol.Invalid, "the group has not been opened")
}

// ledger wants mu held, as does its result's operation method.
func (e *Engine) ledger(id uint64) *ledger {
	if e.ledgers[id] == nil {
		e.ledgers[id] = &ledger{id: id, made: map[int]uint64{}, operations: map[uint64]*operation{}}
	}
	return e.ledgers[id]
}

func (l *ledger) operation(number uint64) *operation {
	if l.operations[number] == nil {
		l.operations[number] = &operation{ledger: l, number: number, done: make(chan struct{}), calls: map[int]*Call{}}
	}
	return l.operations[number]
}

// name words ranks of a group: "rank 1 (train/1 on box2), rank 3 (train/3 on box2)".
func (e *Engine) name(g *Group, ranks ...int) string {
	names := make([]string, len(ranks))
	for i, rank := range ranks {
		names[i] = fmt.Sprintf("rank %d (%s)", rank, e.roster.Describe(g.members[rank]))
	}
	return words.List(names)
}
