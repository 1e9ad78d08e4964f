package filetool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/safetensors"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/words"
)

const rankAdvice = "choose whose to export with --rank"

// Choice says what to export.
type Choice struct {
	Entry string // "" for the one that looks like the model
	Rank  *int   // whose tensors to take where the ranks' differ
}

// selection is the tensors that a choice comes to.
type selection struct {
	tensors   []safetensors.Tensor
	transfers map[string]stored.Transfer // by key; they lack their Into
	buffers   []string                   // the keys of those that differ by rank, and are rank 0's
	skipped   []string                   // the keys of plain values
}

func (c Choice) loader(m *stored.Manifest) stored.Loader {
	return stored.Loader{Rank: *cmp.Or(c.Rank, new(0)), Ranks: m.Ranks}
}

func (c Choice) of(m *stored.Manifest) (*selection, error) {
	if rank := c.loader(m).Rank; rank < 0 || rank >= m.Ranks {
		return nil, fmt.Errorf("there is no rank %d: the checkpoint was saved by %s", rank, words.Count(m.Ranks, "rank"))
	}
	if _, carried := m.Entries[filesEntry]; carried && cmp.Or(c.Entry, "model") == "model" {
		return weightsInFiles(m)
	}
	entries, err := c.entries(m)
	if err != nil {
		return nil, err
	}
	s := &selection{transfers: map[string]stored.Transfer{}}
	for _, entry := range entries {
		o, err := c.outline(m, entry)
		if err != nil {
			return nil, err
		}
		if len(o.tensors) == 0 {
			return nil, fmt.Errorf("the entry %q has no tensors", entry)
		}
		s.skipped = append(s.skipped, o.plain...)
		for _, l := range o.tensors {
			if err := c.add(s, m, l); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (c Choice) entries(m *stored.Manifest) ([]string, error) {
	wanted := cmp.Or(c.Entry, "model")
	if _, has := m.Entries[wanted]; has {
		return []string{wanted}, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Entries)), func(name string) bool { return name == randomEntry })
	listed := cmp.Or(strings.Join(names, ", "), "none")
	if c.Entry != "" {
		return nil, fmt.Errorf("the checkpoint has no entry %q; it has: %s", c.Entry, listed)
	}
	var modules []string
	allTensors := len(names) > 0
	for _, name := range names {
		o, err := outlineOf(name, m.Entries[name].Values[0].JSON)
		if err != nil {
			return nil, err
		}
		if allTensors = allTensors && o.isTensor(); o.isModule() {
			modules = append(modules, name)
		}
	}
	switch {
	case len(modules) == 1:
		return modules, nil
	case allTensors:
		return names, nil
	}
	return nil, fmt.Errorf("choose an entry with --entry; the checkpoint has: %s", listed)
}

// outline lets the ranks' values differ in anything but their tensors' keys and names.
func (c Choice) outline(m *stored.Manifest, name string) (outline, error) {
	values := m.Entries[name].Values
	if c.Rank != nil {
		value, err := m.Value(name, c.loader(m))
		if err != nil {
			return outline{}, err
		}
		values = []stored.Value{value}
	}
	var first outline
	for i, value := range values {
		switch o, err := outlineOf(name, value.JSON); {
		case err != nil:
			return o, err
		case i == 0:
			first = o
		case !slices.Equal(o.tensors, first.tensors):
			return o, fmt.Errorf("the ranks have different tensors in the entry %q; %s", name, rankAdvice)
		}
	}
	return first, nil
}

func (c Choice) add(s *selection, m *stored.Manifest, l leaf) error {
	if _, taken := s.transfers[l.key]; taken || l.key == safetensors.MetadataKey {
		return fmt.Errorf("the tensor %q would have the key %q, which is taken", l.tensor, l.key)
	}
	if t := m.Tensors[l.tensor]; t != nil && t.Form == stored.PerRank && c.Rank == nil {
		if !t.Adapts {
			return fmt.Errorf("the tensor %q differs between ranks; %s", l.tensor, rankAdvice)
		}
		s.buffers = append(s.buffers, l.key)
	}
	pieces, err := m.Pieces(l.tensor, c.loader(m))
	if err != nil {
		return err
	}
	whole := pieces[0].Unsharded()
	kind, known := safetensors.TypeNamed(whole.Type)
	if !known || kind.Bytes != whole.ItemBytes {
		return fmt.Errorf("the tensor %q is of the type %s, which cannot be exported to safetensors", l.tensor, whole.Type)
	}
	if pieces, err = m.Cover(l.tensor, c.loader(m), whole); err != nil {
		return err
	}
	s.tensors = append(s.tensors, safetensors.Tensor{Name: l.key, Type: kind, Shape: whole.Shape})
	s.transfers[l.key] = stored.Transfer{Want: whole, Pieces: pieces}
	return nil
}
