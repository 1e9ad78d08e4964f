package stored

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/internal/storage"
)

const (
	spanBytes = 4 * BlockBytes // the most that is read at once
	readers   = 8              // enough to hide S3's latency
)

var spans = sync.Pool{New: func() any { return new([spanBytes]byte) }}

// BorrowSpan returns memory for the most that a Source is asked for at once.
func BorrowSpan() (span []byte, giveBack func()) {
	whole := spans.Get().(*[spanBytes]byte)
	return whole[:], func() { spans.Put(whole) }
}

// Source may have a checkpoint's bytes, which it knows by their place in its files.
type Source interface {
	// ReadAt fills p from within one piece or header. It returns fs.ErrNotExist if it does not have that.
	ReadAt(ctx context.Context, file int, p []byte, offset int64) error
	// Describe names a file's copy, for people.
	Describe(file int) string
}

// Copy is a checkpoint's folder in a store.
type Copy struct {
	Manifest *Manifest
	Place    Place
	Dir      string
}

// ReadAt implements Source.
func (c Copy) ReadAt(ctx context.Context, file int, p []byte, offset int64) error {
	return c.Place.Store.ReadAt(ctx, path.Join(c.Dir, c.Manifest.Files[file].Name), p, offset)
}

// Describe implements Source.
func (c Copy) Describe(file int) string {
	return c.Place.Describe(path.Join(c.Dir, c.Manifest.Files[file].Name))
}

// Place is a store, and what people call it.
type Place struct {
	Store    storage.Store
	Location storage.Location
	Node     string // if the store is that node's own
}

// Describe names a file of the store.
func (p Place) Describe(name string) string {
	if p.Node == "" {
		return p.Location.Join(name).String()
	}
	return p.Location.Join(name).String() + " on " + p.Node
}

// Reader gives a checkpoint's bytes from the first source in which they match their checksums.
type Reader struct {
	Manifest *Manifest
	// Sources returns those to try for a piece, in order.
	Sources func(*Piece) []Source
	// Mended, if set, is told of damage that a later source made up for.
	Mended func(error)
}

// ReadBlocks fills p with whole blocks of a piece; its last may be short.
func (r Reader) ReadBlocks(ctx context.Context, piece *Piece, p []byte, offset int64) error {
	var damage, absence, trouble error
	for _, source := range r.Sources(piece) {
		switch err := source.ReadAt(ctx, piece.File, p, piece.At+offset); {
		case err == nil && piece.Checksums.Match(p, offset):
			if damage != nil && r.Mended != nil {
				r.Mended(damage)
			}
			return nil
		case err == nil:
			damage = cmp.Or(damage, damagef("%s does not match its checksum, within %d bytes from byte %d", source.Describe(piece.File), len(p), piece.At+offset))
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, io.ErrUnexpectedEOF):
			damage = damagef("%s is cut short", source.Describe(piece.File))
		case errors.Is(err, fs.ErrNotExist):
			absence = damagef("%s is missing", source.Describe(piece.File))
		default:
			trouble = err
		}
	}
	// A source that could not be asked may have a good copy.
	return cmp.Or(trouble, damage, absence, damagef("no copy of %s is left", r.Manifest.Files[piece.File].Name))
}

// Transfer is an array to be filled from the pieces that cover it.
type Transfer struct {
	Want   Array
	Pieces []*Piece
	Into   io.WriterAt // must allow calls at once
}

// Fill carries out transfers, several spans at a time.
func (r Reader) Fill(ctx context.Context, transfers []Transfer) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(readers)
	for _, t := range transfers {
		for _, piece := range t.Pieces {
			runs := runsOf(piece.Array, t.Want)
			for from, to := range runs.spans() {
				if ctx.Err() != nil {
					return cmp.Or(workers.Wait(), context.Cause(ctx))
				}
				workers.Go(func() error { return r.copySpan(ctx, piece, runs, from, to, t.Into) })
			}
		}
	}
	return workers.Wait()
}

// spans yields ranges of whole blocks of the source, which together hold all runs.
func (r runs) spans() iter.Seq2[int64, int64] {
	return func(yield func(from, to int64) bool) {
		for to := int64(0); r.firstAfter(to) < r.count; {
			from := max(to, r.offset(r.source, r.firstAfter(to))/BlockBytes*BlockBytes)
			end := int64(blocksIn(r.offset(r.source, r.count-1)+r.bytes)) * BlockBytes
			if to = min(from+spanBytes, end, r.source.Bytes()); !yield(from, to) {
				return
			}
		}
	}
}

func (r Reader) copySpan(ctx context.Context, piece *Piece, runs runs, from, to int64, into io.WriterAt) error {
	span, giveBack := BorrowSpan()
	defer giveBack()
	err := r.ReadBlocks(ctx, piece, span[:to-from], from)
	for run := runs.firstAfter(from); err == nil && run < runs.count; run++ {
		start := runs.offset(runs.source, run)
		if start >= to {
			break
		}
		skipped := max(from-start, 0)
		_, err = into.WriteAt(span[start+skipped-from:min(start+runs.bytes, to)-from], runs.offset(runs.target, run)+skipped)
	}
	return err
}

// CheckHeaders makes sure of the bytes that loading does not read.
func (r Reader) CheckHeaders(ctx context.Context) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * readers)
	for number, file := range r.Manifest.Files {
		workers.Go(func() error {
			return r.ReadBlocks(ctx, &Piece{File: number, Checksums: file.Header}, make([]byte, file.HeaderBytes), 0)
		})
	}
	return workers.Wait()
}
