package stored

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/safetensors"
)

// Part is what one rank has to save.
type Part struct {
	Node    int              `json:"node"` // numbered from 0
	Entries map[string]Given `json:"entries"`
	Tensors map[string]Held  `json:"tensors"`
}

// Given is a rank's value of an entry.
type Given struct {
	JSON   json.RawMessage `json:"json"`
	Adapts bool            `json:"adapts,omitempty"`
}

// Held is a rank's tensor.
type Held struct {
	Array
	Adapts    bool      `json:"adapts,omitempty"`
	Checksums Checksums `json:"crc32"`
	// Hash is compared too, since two ranks' different tensors would have the same 32 bits far too often.
	Hash uint64 `json:"hash"`
}

// Plan decides what is stored where, given each rank's part. It fills in a manifest
// that has its ID, and returns the node that should write each of its files.
func Plan(m *Manifest, parts []Part) (writers []int) {
	m.Format, m.Version, m.Ranks = format, Version, len(parts)
	m.Entries, m.Tensors = gatherEntries(parts), gatherTensors(parts)
	type destination struct {
		name string
		node int
	}
	load := map[int]int64{}                 // by node
	var firsts []int                        // each node's first rank
	files := map[destination][]namedPiece{} // their pieces
	for rank, part := range parts {
		if rank == 0 || part.Node != parts[rank-1].Node {
			firsts = append(firsts, rank)
		}
	}
	// Those with the fewest nodes to choose from go first, and then the largest.
	pieces := m.pieces()
	choices := func(p namedPiece) []int {
		if len(p.Ranks) == 0 {
			return firsts
		}
		return p.Ranks
	}
	slices.SortStableFunc(pieces, func(a, b namedPiece) int {
		return cmp.Or(cmp.Compare(len(choices(a)), len(choices(b))), cmp.Compare(b.Bytes(), a.Bytes()))
	})
	for _, p := range pieces {
		rank := slices.MinFunc(choices(p), func(a, b int) int { return cmp.Compare(load[parts[a].Node], load[parts[b].Node]) })
		to := destination{fmt.Sprint("rank-", rank), parts[rank].Node}
		if m.Tensors[p.name].Form == Common {
			to.name = fmt.Sprint("common-", to.node)
		}
		load[to.node] += p.Bytes()
		files[to] = append(files[to], p)
	}
	for _, to := range slices.SortedFunc(maps.Keys(files), func(a, b destination) int { return cmp.Compare(a.name, b.name) }) {
		header, size := lay(files[to], func(p *Piece, at int64) { p.File, p.At = len(m.Files), at })
		m.Files = append(m.Files, File{
			Name: fmt.Sprintf("%s.%s.safetensors", m.ID, to.name), Bytes: size, HeaderBytes: int64(len(header)), Header: Checksums(nil).Append(header),
		})
		writers = append(writers, to.node)
	}
	return writers
}

func gatherEntries(parts []Part) map[string]Entry {
	entries, seen := map[string]Entry{}, map[[2]string]int{}
	for rank, part := range parts {
		for name, given := range part.Entries {
			spelled, _ := json.Marshal(given.JSON) // as it would be had it come from another node
			entry, key := entries[name], [2]string{name, string(spelled)}
			if _, known := seen[key]; !known {
				seen[key], entry.Values = len(entry.Values), append(entry.Values, Value{JSON: given.JSON})
			}
			value := &entry.Values[seen[key]]
			entry.Adapts, value.Ranks = given.Adapts, holding(value.Ranks, rank, len(parts))
			entries[name] = entry
		}
	}
	return entries
}

func gatherTensors(parts []Part) map[string]*Tensor {
	tensors, seen := map[string]*Tensor{}, map[string]*Piece{}
	for rank, part := range parts {
		for name, held := range part.Tensors {
			if tensors[name] == nil {
				tensors[name] = &Tensor{Adapts: held.Adapts}
			}
			sums, _ := held.Checksums.MarshalText() // cannot fail
			key := fmt.Sprintf("%q %q %v %v %v %x %s", name, held.Type, held.Shape, held.Whole, held.Offset, held.Hash, sums)
			if seen[key] == nil {
				seen[key] = &Piece{Array: held.Array, Checksums: held.Checksums}
				tensors[name].Pieces = append(tensors[name].Pieces, seen[key])
			}
			seen[key].Ranks = holding(seen[key].Ranks, rank, len(parts))
		}
	}
	for _, t := range tensors {
		t.Form = formOf(t.Pieces)
	}
	return tensors
}

func holding(h Holders, rank, ranks int) Holders {
	if len(h)+1 == ranks {
		return nil
	}
	return append(h, rank)
}

func formOf(pieces []*Piece) Form {
	if len(pieces) == 1 && len(pieces[0].Ranks) == 0 && len(pieces[0].Whole) == 0 {
		return Common
	}
	places := map[string]bool{}
	for _, p := range pieces {
		place := fmt.Sprint(p.Offset, p.Shape)
		if len(p.Whole) == 0 || !sameWhole(p.Array, pieces[0].Array) || places[place] { // replicas of a shard that differ
			return PerRank
		}
		places[place] = true
	}
	return Sharded
}

type namedPiece struct {
	name string
	*Piece
}

func (m *Manifest) pieces() (all []namedPiece) {
	for _, name := range slices.Sorted(maps.Keys(m.Tensors)) {
		for _, p := range m.Tensors[name].Pieces {
			all = append(all, namedPiece{name, p})
		}
	}
	return all
}

// piecesByFile returns the pieces of each file, in the order in which they lie there.
func (m *Manifest) piecesByFile() [][]namedPiece {
	pieces, files := m.pieces(), make([][]namedPiece, len(m.Files))
	slices.SortStableFunc(pieces, func(a, b namedPiece) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Bytes(), b.Bytes())) })
	for _, p := range pieces {
		files[p.File] = append(files[p.File], p)
	}
	return files
}

// lay returns the header and size of a file, and tells where each of its pieces lies.
func lay(pieces []namedPiece, place func(p *Piece, at int64)) (header []byte, size int64) {
	tensors, named := make([]safetensors.Tensor, len(pieces)), map[string]*Piece{}
	for i, p := range pieces {
		name := p.name
		if strings.TrimRight(name, "~") == safetensors.MetadataKey { // the format keeps that name for itself
			name += "~"
		}
		kind, known := safetensors.TypeNamed(p.Type)
		tensors[i], named[name] = safetensors.Tensor{Name: name, Type: kind, Shape: p.Shape}, p.Piece
		if !known || kind.Bytes != p.ItemBytes { // it goes as bytes, along one more axis
			tensors[i].Type, _ = safetensors.TypeNamed("uint8")
			tensors[i].Shape = append(slices.Clone(p.Shape), p.ItemBytes)
		}
	}
	header, size = safetensors.Lay(tensors, map[string]string{"format": "pt"})
	for _, t := range tensors {
		place(named[t.Name], t.At)
	}
	return header, size
}
