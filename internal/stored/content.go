package stored

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/rankyard/rankyard/internal/storage"
)

// Content returns one of the checkpoint's files, put together as it is read. Each block is
// checked on the way, so that nothing is stored which does not match the manifest.
func (r Reader) Content(ctx context.Context, file int) storage.Content {
	want, pieces := r.Manifest.Files[file], r.Manifest.piecesByFile()[file]
	header, _ := lay(pieces, func(*Piece, int64) {})
	c := &content{ctx: ctx, reader: r, header: header, pieces: pieces, size: want.Bytes}
	if int64(len(header)) != want.HeaderBytes || !want.Header.Match(header, 0) {
		c.err = fmt.Errorf("%s was laid out by another release of Rankyard, so this one cannot write it", want.Name)
	}
	return c
}

type content struct {
	ctx    context.Context
	reader Reader
	header []byte
	pieces []namedPiece // in the file's order
	size   int64
	err    error // that every read gives
}

func (c *content) Size() int64 { return c.size }

func (c *content) Section(offset, length int64) io.Reader {
	return io.LimitReader(&section{content: c, next: offset}, length)
}

type section struct {
	*content
	next   int64  // the offset of what follows unread
	unread []byte // of the header or the block
	block  []byte
}

func (s *section) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *section) advance() error {
	if s.err != nil {
		return s.err
	}
	if s.next >= s.size {
		return io.EOF
	}
	if s.next < int64(len(s.header)) {
		s.unread, s.next = s.header[s.next:], int64(len(s.header))
		return nil
	}
	piece := s.pieces[sort.Search(len(s.pieces), func(i int) bool { return s.pieces[i].At+s.pieces[i].Bytes() > s.next })]
	from := (s.next - piece.At) / BlockBytes * BlockBytes
	size := min(BlockBytes, piece.Bytes()-from)
	s.block = slices.Grow(s.block[:0], int(size))[:size]
	if err := s.reader.ReadBlocks(s.ctx, piece.Piece, s.block, from); err != nil {
		return err
	}
	s.unread, s.next = s.block[s.next-piece.At-from:], piece.At+from+size
	return nil
}
