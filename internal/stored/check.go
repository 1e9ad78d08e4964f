package stored

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// No file or tensor is larger, so that sums of sizes cannot overflow.
	maxBytes       = 1 << 50
	maxHeaderBytes = 100_000_000 // the safetensors package's limit
)

// Damage is an error that lies in what was stored, so that trying again cannot help.
type Damage struct{ message string }

func (d *Damage) Error() string { return d.message }

func damagef(format string, args ...any) error { return &Damage{fmt.Sprintf(format, args...)} }

// IsDamage reports whether err is or wraps a *Damage.
func IsDamage(err error) bool {
	_, is := errors.AsType[*Damage](err)
	return is
}

func (m *Manifest) check() error {
	if m.Ranks < 1 || m.Step < 0 || m.ID.Token == "" {
		return errors.New("it has no ranks, step or id")
	}
	for _, file := range m.Files {
		if id, isManifest, ours := parseName(file.Name); !ours || isManifest || id != m.ID {
			return fmt.Errorf("%q cannot be one of its files", file.Name)
		}
		if file.Bytes > maxBytes || file.HeaderBytes < 0 || file.HeaderBytes > min(file.Bytes, maxHeaderBytes) || len(file.Header) != blocksIn(file.HeaderBytes) {
			return fmt.Errorf("the sizes of %s do not fit together", file.Name)
		}
	}
	for name, entry := range m.Entries {
		if len(entry.Values) == 0 || slices.ContainsFunc(entry.Values, func(v Value) bool { return !m.hasRanks(v.Ranks) || len(v.JSON) == 0 }) {
			return fmt.Errorf("the entry %q lacks a value or its ranks", name)
		}
	}
	for name, tensor := range m.Tensors {
		if err := m.checkTensor(tensor); err != nil {
			return fmt.Errorf("the tensor %q: %w", name, err)
		}
	}
	return m.checkCoverage()
}

// checkCoverage makes sure that each byte of each file is under exactly one checksum.
func (m *Manifest) checkCoverage() error {
	seen := map[string]bool{}
	for number, pieces := range m.piecesByFile() {
		file := m.Files[number]
		if seen[file.Name] {
			return fmt.Errorf("it lists %s twice", file.Name)
		}
		seen[file.Name] = true
		end := file.HeaderBytes
		for _, p := range pieces {
			if p.At != end {
				return fmt.Errorf("the pieces of %s overlap or leave a gap at byte %d", file.Name, min(p.At, end))
			}
			end += p.Bytes()
		}
		if end != file.Bytes {
			return fmt.Errorf("no checksum covers %s from byte %d", file.Name, end)
		}
	}
	return nil
}

func (m *Manifest) hasRanks(h Holders) bool {
	return len(h) == 0 || slices.IsSorted(h) && h[0] >= 0 && h[len(h)-1] < m.Ranks
}

func (m *Manifest) checkTensor(t *Tensor) error {
	if t == nil || len(t.Pieces) == 0 || slices.Contains(t.Pieces, nil) {
		return errors.New("it has no pieces")
	}
	for _, p := range t.Pieces {
		if err := p.Check(); err != nil {
			return err
		}
		if p.File < 0 || p.File >= len(m.Files) || p.At < m.Files[p.File].HeaderBytes || p.At > m.Files[p.File].Bytes-p.Bytes() {
			return errors.New("a piece lies outside its file")
		}
		if len(p.Checksums) != blocksIn(p.Bytes()) || !m.hasRanks(p.Ranks) {
			return errors.New("a piece lacks its checksums or its ranks")
		}
	}
	if t.Form != formOf(t.Pieces) {
		return fmt.Errorf("its pieces are not of the form %q", t.Form)
	}
	return nil
}

// Check refuses an array that cannot exist.
func (a Array) Check() error {
	for _, shape := range [][]int64{a.Shape, a.Whole} {
		size := a.ItemBytes
		for _, length := range shape {
			if length < 0 || size < 1 || length > maxBytes/size {
				return fmt.Errorf("there is no array of shape %s", ShapeText(shape))
			}
			size *= max(length, 1)
		}
	}
	if a.ItemBytes < 1 || a.ItemBytes > maxBytes {
		return fmt.Errorf("an element cannot have %d bytes", a.ItemBytes)
	}
	inside := len(a.Whole) == len(a.Offset) && (len(a.Whole) == 0 || len(a.Whole) == len(a.Shape))
	for axis := 0; inside && axis < len(a.Whole); axis++ {
		inside = a.Offset[axis] >= 0 && (a.Bytes() == 0 || a.Offset[axis] <= a.Whole[axis]-a.Shape[axis]) && a.Offset[axis] <= maxBytes
	}
	if !inside {
		return fmt.Errorf("a shard of shape %s at %s does not lie within %s", ShapeText(a.Shape), ShapeText(a.Offset), ShapeText(a.Whole))
	}
	return nil
}
