package collective

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// An opening is a node's first word on an operation: the hash of the signature, or
// 0 if those so far differ; the balance of an uneven all-to-all; and a small
// operation's content. It travels the same way whatever the operation, so ranks
// that disagree still meet.
const hashAt, balanceAt, contentAt = 0, 8, 16

const phaseOpening, phaseDispute, firstSegmentPhase = 0, 1, 2

// execute runs an operation that all local members have called. A *protocol.Error from it is known to all nodes.
func (e *Engine) execute(ctx context.Context, op *operation, g *Group) error {
	calls := make([]*Call, len(g.local))
	for i, rank := range g.local {
		calls[i] = op.calls[g.members[rank]] // no longer changes
	}
	first := calls[0]
	c := comm{mesh: e.mesh, nodes: g.nodes, self: g.self, base: mesh.Tag{Context: g.ID(), Sequence: op.number}}
	invalid, a := first.check(g.Size()), first.arithmetic(g.Size())
	hash := first.hash()
	if slices.ContainsFunc(calls, func(call *Call) bool { return call.Signature != first.Signature }) {
		hash = 0
	}
	opening := protocol.AppendWords(nil, hash, balance(g, calls))
	if hash != 0 && invalid == nil && first.small() {
		opening = append(opening, make([]byte, first.sharedBytes())...)
		if err := contribute(ctx, g, calls, a, opening[contentAt:]); err != nil {
			return err
		}
	}
	opening, err := mergeAll(ctx, c.phase(phaseOpening), opening, func(low, high []byte) []byte {
		if len(low) != len(high) || word(low, hashAt) != word(high, hashAt) {
			return make([]byte, contentAt)
		}
		binary.LittleEndian.PutUint64(low[balanceAt:], word(low, balanceAt)+word(high, balanceAt))
		if len(low) == len(opening) && word(low, hashAt) == hash { // otherwise it is not of our type, and will be dropped
			a.combine(low[contentAt:], low[contentAt:], high[contentAt:])
		}
		return low
	})
	switch {
	case err != nil:
		return err
	case word(opening, hashAt) == 0 || word(opening, balanceAt) != 0:
		return e.dispute(ctx, c.phase(phaseDispute), g, calls)
	case invalid != nil:
		return invalid
	case first.small():
		a.conclude(opening[contentAt:])
		return distribute(ctx, g, calls, opening[contentAt:])
	default:
		return transfer{comm: c.phase(firstSegmentPhase), group: g, calls: calls, arithmetic: a}.run(ctx)
	}
}

func word(opening []byte, at int) uint64 { return binary.LittleEndian.Uint64(opening[at:]) }

// contribute writes this node's part of a small operation into zeros.
func contribute(ctx context.Context, g *Group, calls []*Call, a arithmetic, content []byte) error {
	s := calls[0].Signature
	inputs, err := loadAll(ctx, calls, Span{Bytes: s.Bytes})
	if err != nil {
		return err
	}
	if s.reduces() {
		a.fold(content, inputs)
		return nil
	}
	for i, rank := range g.local {
		if s.Operation != protocol.Broadcast {
			copy(content[rank*s.Bytes:], inputs[i])
		} else if rank == s.Peer {
			copy(content, inputs[i])
		}
	}
	return nil
}

// distribute gives each local rank its result of a small operation.
func distribute(ctx context.Context, g *Group, calls []*Call, content []byte) error {
	for i, call := range calls {
		rank, result, part := g.local[i], content, call.Bytes/g.Size()
		switch call.Operation {
		case protocol.ReduceScatter:
			result = content[rank*part:][:part]
		case protocol.AllToAll:
			result = nil
			for from := range g.Size() {
				result = append(result, content[from*call.Bytes+rank*part:][:part]...)
			}
		default:
		}
		if err := store(ctx, call.Out, Span{Bytes: len(result)}, result); err != nil {
			return err
		}
	}
	return nil
}

// balance sums to 0 over all nodes if each part of an uneven all-to-all has the size that its receiver expects.
func balance(g *Group, calls []*Call) (total uint64) {
	mix := func(from, to int, bytes uint64) uint64 {
		x := (uint64(from)<<32|uint64(to))*0x9e3779b97f4a7c15 ^ bytes*0xbf58476d1ce4e5b9
		return (x ^ x>>29) * 0x94d049bb133111eb
	}
	for i, call := range calls {
		for other := range len(call.Splits) / 2 {
			total += mix(g.local[i], other, call.Splits[other]) - mix(other, g.local[i], call.Splits[g.Size()+other])
		}
	}
	return total
}

// testimony is one rank's account of its call.
type testimony struct {
	Rank int
	Signature
	Splits []uint64
}

// Beyond this many ranks, everyone's splits would not fit into a message.
const maxRanksWithSplits = 256

// dispute gathers everyone's call, and words the difference alike on all nodes.
func (e *Engine) dispute(ctx context.Context, c comm, g *Group, calls []*Call) error {
	var own bytes.Buffer
	for i, call := range calls {
		t := testimony{Rank: g.local[i], Signature: call.Signature}
		t.Label, t.Type = t.Label[:min(len(t.Label), 200)], t.Type[:min(len(t.Type), 200)]
		if g.Size() <= maxRanksWithSplits {
			t.Splits = call.Splits
		}
		if err := json.NewEncoder(&own).Encode(t); err != nil {
			return err
		}
	}
	all, err := mergeAll(ctx, c, own.Bytes(), func(low, high []byte) []byte { return append(low, high...) })
	if err != nil {
		return err
	}
	byRank := make([]testimony, g.Size())
	for decoder := json.NewDecoder(bytes.NewReader(all)); decoder.More(); {
		var t testimony
		if err := decoder.Decode(&t); err != nil {
			return err
		}
		byRank[t.Rank] = t
	}
	return protocol.Errorf(protocol.Mismatch, "the ranks disagree: %s", e.difference(g, byRank))
}

func (e *Engine) difference(g *Group, byRank []testimony) string {
	var signatures []Signature
	callers := map[Signature][]int{}
	for rank, t := range byRank {
		if callers[t.Signature] == nil {
			signatures = append(signatures, t.Signature)
		}
		callers[t.Signature] = append(callers[t.Signature], rank)
	}
	if len(signatures) == 1 {
		return e.unevenDifference(g, byRank)
	}
	slices.SortStableFunc(signatures, func(a, b Signature) int { return len(callers[a]) - len(callers[b]) }) // the odd ones first
	var accounts []string
	for _, s := range signatures[:min(len(signatures), 8)] {
		accounts = append(accounts, fmt.Sprintf("%s called %s", e.name(g, callers[s]...), s))
	}
	return strings.Join(accounts, "; ")
}

func (e *Engine) unevenDifference(g *Group, byRank []testimony) string {
	for from, sender := range byRank {
		for to := range len(sender.Splits) / 2 {
			if sent, expected := sender.Splits[to], byRank[to].Splits[g.Size()+from]; sent != expected {
				item := uint64(sender.ItemBytes)
				return fmt.Sprintf("in all_to_all, %s sends %d values to %s, which expects %d", e.name(g, from), sent/item, e.name(g, to), expected/item)
			}
		}
	}
	return "they all called " + byRank[0].String() + ", but not alike"
}
