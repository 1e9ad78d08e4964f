//go:build linux

package tensor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// file is a place in storage, as this node sees it.
type file struct {
	ctx         context.Context
	location    storage.Location
	environment storage.Environment
	store       storage.Store
	name        string
}

func (c *call) locate(given protocol.TensorFile) (f file, err error) {
	f = file{ctx: c.ctx, environment: storage.Environment{Variables: given.Variables, NodeStorage: c.service.config.NodeStorage}}
	here, err := storage.Parse(cmp.Or(given.Workdir, "/"))
	if err != nil {
		return f, err
	}
	if f.location, err = storage.Parse(given.Path); err != nil {
		return f, err
	}
	if f.location, err = f.location.Under(here); err != nil {
		return f, err
	}
	var folder storage.Location
	folder, f.name = f.location.Split()
	f.store, err = folder.Open(f.environment)
	return f, err
}

// ReadAt implements io.ReaderAt.
func (f file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.store.ReadAt(f.ctx, f.name, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

// open returns the file's array, if that is one for the tensor, and its size.
func (f file) open(key string, t *table) (*arrayfile.File, int64, error) {
	entry, err := f.location.Stat(f.ctx, f.environment)
	if err != nil {
		return nil, 0, err
	} else if entry.IsFolder {
		return nil, 0, errors.New("it is a folder")
	}
	array, err := arrayfile.Open(f, entry.Size, key)
	switch {
	case err != nil:
		return nil, 0, err
	case !slices.Equal(array.Shape, t.Shape):
		return nil, 0, protocol.Errorf(protocol.Mismatch, "it holds %s, and the tensor is %s", array.Array, t.Array)
	case !arrayfile.Lossless(array.Type, t.Type):
		return nil, 0, protocol.Errorf(protocol.Mismatch, "it holds %s, which the tensor's %s cannot take without loss", array.Type, t.Type)
	}
	return array, entry.Size, nil
}

// stamp is equal on nodes that share the file, or have copies that kept its time. It is not 0.
func (f file) stamp(size int64) int64 {
	var modified time.Time
	if local, err := f.location.Path(f.environment); err == nil {
		if info, err := os.Stat(local); err == nil {
			modified = info.ModTime()
		}
	}
	return int64(xxhash.Sum64(fmt.Append(nil, size, modified.UnixNano())) | 1)
}

// checksum is not 0.
func (f file) checksum(size int64) (int64, error) {
	digest := xxhash.New()
	_, err := io.CopyBuffer(digest, io.NewSectionReader(f, 0, size), make([]byte, segmentBytes))
	return int64(digest.Sum64() | 1), err
}

// compare takes 0 from a rank that has no mark. It returns who has one, and whether those are all equal.
func (c *call) compare(mark int64, problem error) (holders []int, same bool, err error) {
	marks := make([]int64, len(c.service.roster.Members(c.self.Role)))
	marks[c.self.Rank] = mark
	if err = c.agree(problem); err == nil {
		err = c.Sum(marks)
	}
	same = true
	for rank, mark := range marks {
		if mark != 0 {
			holders = append(holders, rank)
			same = same && mark == marks[holders[0]]
		}
	}
	return holders, same, err
}

// load has the runners that see the file read it: each its own rows, if they all do.
func (c *call) load(given protocol.TensorFile) error {
	t, f, err := c.beginWithFile("load", given)
	if err != nil {
		return err
	}
	var mark int64
	array, size, err := f.open(given.Key, t)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil {
		mark = f.stamp(size)
	}
	readers, same, err := c.compare(mark, about(given.Path, err))
	if err == nil && !same {
		if mark = 0; array != nil && c.isFirstOnNode() {
			mark, err = f.checksum(size)
		}
		_, same, err = c.compare(mark, about(given.Path, err))
	}
	var rows [2]int64
	switch {
	case err != nil:
		return err
	case len(readers) == 0:
		return fmt.Errorf("none of the role's nodes has the file %s", f.location)
	case !same:
		return protocol.Errorf(protocol.Mismatch, "%s is not the same file on all nodes that have it", given.Path)
	case len(readers) == len(c.service.roster.Members(c.self.Role)):
		rows = t.shareOf(c.service.roster, c.Index())
	case array != nil:
		rows = portion([2]int64{0, t.rows()}, slices.Index(readers, c.self.Rank), len(readers))
	}
	return c.agree(about(given.Path, c.service.fill(t, array, rows)))
}

func (s *Service) fill(t *table, array *arrayfile.File, rows [2]int64) error {
	var buffer []byte
	for from, to := range spans.Of(rows[1]-rows[0], rowsIn(pieceBytes, t.unit)) {
		m := t.motion(protocol.WriteRows, selection{first: rows[0] + from, count: to - from})
		data := sized(&buffer, m.bytes())
		if err := array.ReadRows(data, m.first, m.count, t.Type); err != nil {
			return err
		}
		if err := s.move(t, m, data); err != nil {
			return err
		}
	}
	return nil
}

// save has the role's first runner write the file, so that it is whole with or without a shared disk.
func (c *call) save(given protocol.TensorFile) error {
	t, f, err := c.beginWithFile("save", given)
	if err != nil {
		return err
	}
	_, err = onFirstRank(c, func() (_ any, err error) {
		content := content{rows: c.service.view(t, selection{count: t.rows()})}
		switch strings.ToLower(path.Ext(f.name)) {
		case ".npy":
			content.header, err = arrayfile.NpyHeader(t.Array)
		case ".safetensors":
			content.header, err = arrayfile.SafetensorsHeader(t.Array, cmp.Or(given.Key, t.key()))
		default:
			err = errors.New("its name must end in .npy or .safetensors")
		}
		if err != nil {
			return nil, about(given.Path, err)
		}
		release, err := content.rows.KeepStill()
		defer release()
		if err == nil {
			err = f.store.Put(c.ctx, f.name, content)
		}
		return nil, about(given.Path, err)
	})
	return err
}

func (t *table) key() string {
	if strings.Contains(t.Name, unnamedMark) {
		return "tensor"
	}
	return t.Name
}

func (c *call) beginWithFile(verb string, given protocol.TensorFile) (*table, file, error) {
	t, err := c.service.table(c.request.Tensor)
	if err != nil {
		return nil, file{}, c.begin("", err)
	}
	f, err := c.locate(given)
	return t, f, c.begin(fmt.Sprintf("%s.%s(%q, key=%q)", t.Name, verb, given.Path, given.Key), err)
}

func about(path string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// content is a storage.Content.
type content struct {
	header []byte
	rows   View
}

func (c content) Size() int64 { return int64(len(c.header)) + c.rows.size }

func (c content) Section(offset, length int64) io.Reader {
	start, end, header := offset, offset+length, int64(len(c.header))
	rows := io.NewSectionReader(c.rows, max(start-header, 0), max(end, header)-max(start, header))
	// Enough to be worth a request. Without its WriteTo, the buffer cannot be bypassed.
	buffered := struct{ io.Reader }{bufio.NewReaderSize(rows, int(min(4*segmentBytes, rows.Size())))}
	return io.MultiReader(bytes.NewReader(c.header[min(start, header):min(end, header)]), buffered)
}
