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
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// sampleBytes of a file's start and end tell whether two nodes have the same.
const sampleBytes = 64 << 10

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

// open returns the file's array and a fingerprint that is not 0, if it is one for the tensor.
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
	sample, digest := make([]byte, min(entry.Size, sampleBytes)), xxhash.NewWithSeed(uint64(entry.Size))
	for _, offset := range []int64{0, entry.Size - int64(len(sample))} {
		if _, err := f.ReadAt(sample, offset); err != nil {
			return nil, 0, err
		}
		_, _ = digest.Write(sample) // a hash takes all
	}
	return array, int64(digest.Sum64() | 1), nil
}

// load has the runners that see the file read it: each its own rows, if they all do.
func (c *call) load(given protocol.TensorFile) error {
	t, f, err := c.beginWithFile("load", given)
	if err != nil {
		return err
	}
	array, fingerprint, err := f.open(given.Key, t)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err := c.agree(about(given.Path, err)); err != nil {
		return err
	}
	fingerprints := make([]int64, len(c.service.roster.Members(c.self.Role)))
	fingerprints[c.self.Rank] = fingerprint
	if err := c.Sum(fingerprints); err != nil {
		return err
	}
	has := func(all []int64) []int64 {
		return slices.DeleteFunc(slices.Clone(all), func(f int64) bool { return f == 0 })
	}
	var rows [2]int64
	switch readers := has(fingerprints); {
	case len(readers) == 0:
		return fmt.Errorf("none of the role's nodes has the file %s", f.location)
	case slices.Min(readers) != slices.Max(readers):
		return protocol.Errorf(protocol.Mismatch, "%s is not the same file on all nodes that have it", given.Path)
	case len(readers) == len(fingerprints):
		rows = t.shareOf(c.service.roster, c.Index())
	case array != nil:
		rows = portion([2]int64{0, t.rows()}, len(has(fingerprints[:c.self.Rank])), len(readers))
	}
	return c.agree(about(given.Path, c.service.fill(t, array, rows)))
}

func (s *Service) fill(t *table, array *arrayfile.File, rows [2]int64) error {
	var buffer []byte
	for from, to := range spans(rows[1]-rows[0], rowsIn(pieceBytes, t.unit)) {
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
	// Whole rows, and enough of them to be worth a request. Without its WriteTo, the buffer cannot be bypassed.
	unit := c.rows.table.unit
	buffered := struct{ io.Reader }{bufio.NewReaderSize(rows, int(min(rowsIn(4*segmentBytes, unit)*unit, rows.Size())))}
	return io.MultiReader(bytes.NewReader(c.header[min(start, header):min(end, header)]), buffered)
}
