package stored

import (
	"context"
	"errors"
	"io/fs"
	"path"
)

// Flaw is a file that is damaged, or that could not be read.
type Flaw struct {
	File string // as people call it
	Err  error  // which names it too
}

// Verify reads every byte of every copy, and returns each file that is not as it should be. The
// manifest is nil if no copy of it is good. Several goroutines at once tell advance of bytes checked.
func (f Found) Verify(ctx context.Context, advance func(bytes int)) (m *Manifest, flaws []Flaw, _ error) {
	note := func(c Listed, name string, err error) {
		if err != nil {
			flaws = append(flaws, Flaw{c.Place.Describe(path.Join(f.Dir, name)), err})
		}
	}
	for _, c := range f.Copies {
		own, err := f.only(c).Manifest(ctx)
		if note(c, f.ID.ManifestName(), err); m == nil {
			m = own
		}
	}
	if m == nil {
		return nil, flaws, context.Cause(ctx)
	}
	for number, pieces := range m.piecesByFile() {
		for _, c := range f.Copies {
			note(c, m.Files[number].Name, f.only(c).verifyFile(ctx, m, number, pieces, advance))
		}
	}
	return m, flaws, context.Cause(ctx)
}

// only leaves out the other copies, which would make up for this one's damage.
func (f Found) only(c Listed) Found { return Found{ID: f.ID, Dir: f.Dir, Copies: []Listed{c}} }

func (f Found) verifyFile(ctx context.Context, m *Manifest, number int, pieces []namedPiece, advance func(int)) error {
	file := m.Files[number]
	if err := f.CheckSizes(&Manifest{Files: []File{file}}); err != nil {
		return err
	}
	header := &Piece{Array: Array{ItemBytes: 1, Shape: []int64{file.HeaderBytes}}, File: number, Checksums: file.Header}
	transfers := []Transfer{{header.Array, []*Piece{header}, counter(advance)}}
	for _, p := range pieces {
		transfers = append(transfers, Transfer{p.Array, []*Piece{p.Piece}, counter(advance)})
	}
	return f.Reader(m).Fill(ctx, transfers)
}

type counter func(bytes int)

func (c counter) WriteAt(p []byte, _ int64) (int, error) {
	c(len(p))
	return len(p), nil
}

// Vanished reports whether it has lost its manifests since it was listed, as when a running job removes it.
func (f Found) Vanished(ctx context.Context) bool {
	for _, c := range f.Copies {
		if _, err := c.Place.Store.Get(ctx, path.Join(f.Dir, f.ID.ManifestName())); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return true
}
