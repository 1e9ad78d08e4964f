//go:build linux

package sorter

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"syscall"

	"github.com/rankyard/rankyard/internal/scratch"
)

// Pages is the memory that some sorters share, and the files that take what does not fit.
// It lies outside Go's heap, whose collector would let it grow to twice its size.
type Pages struct {
	pageBytes int
	limit     int64
	dir       string

	mu      sync.Mutex // guards the rest
	slabs   [][]byte
	unused  []byte // of the last slab
	free    [][]byte
	held    int64 // in pages that are not free
	spills  []*spill
	spilled int64
}

// NewPages keeps full pages in memory up to a limit, and then spills to files with no names in dir.
func NewPages(pageBytes int, limit int64, dir string) *Pages {
	return &Pages{pageBytes: pageBytes, limit: limit, dir: dir}
}

// spill is a file of full pages. It is made when the first comes.
type spill struct {
	file *os.File
	size int64
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		s.file = nil
	}
}

// page is in memory, or else in its bucket's spill.
type page struct {
	bytes    []byte
	at       int64
	checksum uint32
}

// Usage returns the bytes that have been taken from the system, and those that were spilled.
func (p *Pages) Usage() (inMemory, spilled int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held + int64(len(p.free)*p.pageBytes), p.spilled
}

func (p *Pages) take() ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += int64(p.pageBytes)
	if last := len(p.free) - 1; last >= 0 {
		taken := p.free[last]
		p.free = p.free[:last]
		return taken[:0], nil
	}
	if len(p.unused) < p.pageBytes {
		slab, err := takeSlab(len(p.slabs) > 0) // a small shuffle would only wait for huge pages to be cleared
		if err != nil {
			return nil, err
		}
		p.slabs, p.unused = append(p.slabs, slab), slab
	}
	taken := p.unused[:0:p.pageBytes]
	p.unused = p.unused[p.pageBytes:]
	return taken, nil
}

func (p *Pages) give(bytes []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held, p.free = p.held-int64(p.pageBytes), append(p.free, bytes)
}

// turn puts a full page away, and returns an empty one.
func (p *Pages) turn(full []byte, to *spill) (kept page, empty []byte, err error) {
	p.mu.Lock()
	if p.held < p.limit {
		p.mu.Unlock()
		empty, err = p.take()
		return page{bytes: full}, empty, err
	}
	if to.file == nil {
		to.file, err = scratch.File(p.dir)
		p.spills = append(p.spills, to)
	}
	kept.at, to.size = to.size, to.size+int64(len(full))
	p.spilled += int64(len(full))
	p.mu.Unlock()
	if err == nil {
		kept.checksum = crc32.ChecksumIEEE(full)
		_, err = to.file.WriteAt(full, kept.at)
	}
	return kept, full[:0], SpillError(p.dir, err)
}

// SpillError words the failure to write to a file with no name, and is nil for nil.
func SpillError(dir string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk of %s is full; give the shuffle more memory, or another folder to spill to", dir)
	}
	return fmt.Errorf("spilling to %s: %w", dir, err)
}

// load appends a full page to a buffer that has room for it. The page is then gone.
func (p *Pages) load(to []byte, full page, from *spill) ([]byte, error) {
	if full.bytes != nil {
		defer p.give(full.bytes)
		return append(to, full.bytes...), nil
	}
	into := to[len(to):][:p.pageBytes]
	if _, err := from.file.ReadAt(into, full.at); err != nil {
		return nil, fmt.Errorf("reading back what was spilled to %s: %w", p.dir, err)
	}
	if crc32.ChecksumIEEE(into) != full.checksum {
		return nil, fmt.Errorf("what was spilled to %s %w", p.dir, ErrCorrupt)
	}
	return to[:len(to)+p.pageBytes], nil
}

// Close frees all pages. Their sorters must be done.
func (p *Pages) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	giveSlabs(p.slabs)
	for _, s := range p.spills {
		s.close()
	}
	p.slabs, p.unused, p.free, p.spills = nil, nil, nil, nil
}
