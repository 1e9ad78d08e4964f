package stored

import (
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/internal/words"
)

// Loader is a rank that loads a checkpoint, in a world of so many.
type Loader struct{ Rank, Ranks int }

// standIn returns the saved rank whose own state the loader takes.
func (m *Manifest) standIn(l Loader, what string, adapts bool) (int, error) {
	if l.Ranks != m.Ranks && !adapts {
		return 0, fmt.Errorf("%s differs between the %d ranks that saved it, so it cannot be loaded on %s", what, m.Ranks, words.Count(l.Ranks, "rank"))
	}
	return l.Rank % m.Ranks, nil
}

// Value returns the loader's value of an entry.
func (m *Manifest) Value(name string, l Loader) (Value, error) {
	entry, found := m.Entries[name]
	if !found {
		return Value{}, fmt.Errorf("the checkpoint has no entry %q", name)
	}
	if len(entry.Values[0].Ranks) == 0 {
		return entry.Values[0], nil
	}
	rank, err := m.standIn(l, fmt.Sprintf("the entry %q", name), entry.Adapts)
	if err != nil {
		return Value{}, err
	}
	at := slices.IndexFunc(entry.Values, func(v Value) bool { return v.Ranks.Has(rank) })
	if at < 0 {
		return Value{}, fmt.Errorf("the checkpoint has no entry %q for rank %d", name, rank)
	}
	return entry.Values[at], nil
}

// Pieces returns those that make up the loader's tensor. All are of one type and one whole.
func (m *Manifest) Pieces(name string, l Loader) ([]*Piece, error) {
	t := m.Tensors[name]
	if t == nil {
		return nil, fmt.Errorf("the checkpoint has no tensor %q", name)
	}
	if t.Form != PerRank {
		return t.Pieces, nil
	}
	rank, err := m.standIn(l, fmt.Sprintf("the tensor %q", name), t.Adapts)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(t.Pieces, func(p *Piece) bool { return p.Ranks.Has(rank) })
	if at < 0 {
		return nil, fmt.Errorf("the checkpoint has no tensor %q for rank %d", name, rank)
	}
	return t.Pieces[at:][:1], nil
}

// Cover returns the pieces that give each element of the wanted array exactly once.
func (m *Manifest) Cover(name string, l Loader, want Array) ([]*Piece, error) {
	pieces, err := m.Pieces(name, l)
	if err != nil {
		return nil, err
	}
	if err := want.Check(); err != nil {
		return nil, fmt.Errorf("the tensor %q: %w", name, err)
	}
	if !sameWhole(pieces[0].Array, want) {
		return nil, fmt.Errorf("the tensor %q is %s in the checkpoint, but %s here", name, pieces[0].Array, want)
	}
	var needed []*Piece
	var parts []Array
	for _, p := range pieces {
		switch part := intersect(p.Array, want); {
		case part.Bytes() == 0:
		case part.Bytes() == want.Bytes() && part.Bytes() == p.Bytes():
			return []*Piece{p}, nil
		default:
			needed, parts = append(needed, p), append(parts, part)
		}
	}
	missing := want.Bytes()
	for i, part := range parts {
		if slices.ContainsFunc(parts[:i], func(other Array) bool { return intersect(part, other).Bytes() > 0 }) {
			return nil, fmt.Errorf("the saved shards of %q overlap, so they can only be loaded as they were saved", name)
		}
		missing -= part.Bytes()
	}
	if missing > 0 {
		return nil, fmt.Errorf("the saved shards of %q lack %s of the part of shape %s at %s",
			name, words.Count(int(missing/want.ItemBytes), "element"), ShapeText(want.Shape), ShapeText(want.Offset))
	}
	return needed, nil
}
