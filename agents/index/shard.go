//go:build linux

package index

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/agents/index/flat"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// errGone is told by its text, which is all that travels.
var errGone = protocol.Errorf(protocol.Invalid, "the version is no longer in memory")

func isGone(err error) bool { return err != nil && err.Error() == errGone.Message }

var searchThreads = min(runtime.GOMAXPROCS(0), 16)

// form is what all of an index's vectors have in common.
type form struct {
	Dim    int64
	Type   string
	Metric string
}

func (f form) half() bool { return f.Type == "float16" }

func (f form) itemBytes() int64 {
	if f.half() {
		return 2
	}
	return 4
}

func (f form) rowBytes() int64 { return f.Dim * f.itemBytes() }

// shard is one node's vectors of one version, in the order in which they came.
type shard struct {
	form

	mu           sync.RWMutex // guards the rest
	ids, vectors *memory.Arena
	byID         []int32     // its rows, once it is sealed
	table        *flat.Table // likewise
}

func newShard(f form) (*shard, error) {
	ids, err := memory.NewArena()
	if err != nil {
		return nil, err
	}
	vectors, err := memory.NewArena()
	if err != nil {
		ids.Free()
		return nil, err
	}
	return &shard{form: f, ids: ids, vectors: vectors}, nil
}

func (h *shard) free() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ids != nil {
		h.ids.Free()
		h.vectors.Free()
	}
	h.ids, h.vectors, h.byID, h.table = nil, nil, nil, nil
}

// grow makes room for more rows. It wants mu held.
func (h *shard) grow(rows int64) (ids, vectors []byte, err error) {
	if h.ids == nil || h.table != nil {
		return nil, nil, errGone
	} else if int64(len(h.ids.Bytes()))/8+rows > math.MaxInt32 {
		return nil, nil, errors.New("a node holds fewer than 2^31 vectors")
	}
	if err = cmp.Or(h.ids.Reserve(8*rows), h.vectors.Reserve(rows*h.rowBytes())); err != nil {
		return nil, nil, fmt.Errorf("the index does not fit: %w", err)
	}
	return h.ids.Extend(8 * rows), h.vectors.Extend(rows * h.rowBytes()), nil
}

func (h *shard) add(ids, vectors []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	idRoom, vectorRoom, err := h.grow(int64(len(ids) / 8))
	copy(idRoom, ids)
	copy(vectorRoom, vectors)
	return err
}

// seal returns the number of vectors.
func (h *shard) seal() (int64, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ids == nil {
		return 0, errGone
	}
	ids := memory.As[int64](h.ids.Bytes())
	h.byID = make([]int32, len(ids))
	for row := range h.byID {
		h.byID[row] = int32(row)
	}
	slices.SortFunc(h.byID, func(a, b int32) int { return cmp.Compare(ids[a], ids[b]) })
	for i := 1; i < len(ids); i++ {
		if id := ids[h.byID[i]]; id == ids[h.byID[i-1]] {
			return 0, fmt.Errorf("the id %d was added more than once", id)
		}
	}
	h.table = flat.New(flat.Metric(h.Metric), int(h.Dim), h.half(), ids, h.vectors.Bytes())
	return int64(len(ids)), nil
}

// read gives use the memory of a shard that is sealed.
func (h *shard) read(use func(ids []int64, vectors []byte) []byte) ([]byte, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.table == nil {
		return nil, errGone
	}
	return use(memory.As[int64](h.ids.Bytes()), h.vectors.Bytes()), nil
}

const hitBytes = 12

func (h *shard) search(queries []byte, k int) ([]byte, error) {
	return h.read(func([]int64, []byte) []byte {
		hits := h.table.Search(memory.As[float32](queries), k, searchThreads)
		packed := make([]byte, 0, hitBytes*len(hits))
		for _, hit := range hits {
			packed = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(packed, uint64(hit.ID)), math.Float32bits(hit.Score))
		}
		return packed
	})
}

func unpackHits(packed []byte) []flat.Hit {
	hits := make([]flat.Hit, 0, len(packed)/hitBytes)
	for hit := range slices.Chunk(packed, hitBytes) {
		hits = append(hits, flat.Hit{ID: int64(binary.LittleEndian.Uint64(hit)), Score: math.Float32frombits(binary.LittleEndian.Uint32(hit[8:]))})
	}
	return hits
}

// fetch returns, for those of the ids that it has, their places among them, and then their vectors as float32.
func (h *shard) fetch(wanted []byte) ([]byte, error) {
	return h.read(func(ids []int64, vectors []byte) []byte {
		var places []int64
		var found []byte
		for place, id := range memory.As[int64](wanted) {
			if at, has := slices.BinarySearchFunc(h.byID, id, func(row int32, id int64) int { return cmp.Compare(ids[row], id) }); has {
				places, found = append(places, int64(place)), append(found, vectors[int64(h.byID[at])*h.rowBytes():][:h.rowBytes()]...)
			}
		}
		return h.packRows(places, found)
	})
}

// dump returns those of a range of rows that it has: their ids, and then their vectors as float32.
func (h *shard) dump(from, to int64) ([]byte, error) {
	return h.read(func(ids []int64, vectors []byte) []byte {
		from, to = min(from, int64(len(ids))), min(to, int64(len(ids)))
		return h.packRows(ids[from:to], vectors[from*h.rowBytes():to*h.rowBytes()])
	})
}

func (f form) packRows(numbers []int64, stored []byte) []byte {
	packed := make([]byte, int64(len(numbers))*(8+4*f.Dim))
	rest := packed[copy(packed, memory.As[byte](numbers)):]
	flat.Decode(memory.As[float32](rest), stored, f.half())
	return packed
}

func unpackRows(packed []byte, dim int64) (numbers []int64, vectors []byte) {
	split := int64(len(packed)) / (8 + 4*dim) * 8
	return memory.As[int64](packed[:split]), packed[split:]
}

// span returns part of its ids and vectors, laid end to end, which lies within one of them. It wants mu held.
func (h *shard) span(offset int64, bytes int) ([]byte, error) {
	if h.ids == nil {
		return nil, errGone
	}
	ids := h.ids.Bytes()
	if offset < int64(len(ids)) {
		return ids[offset:][:bytes], nil
	}
	return h.vectors.Bytes()[offset-int64(len(ids)):][:bytes], nil
}

// ReadAt is for storing it.
func (h *shard) ReadAt(p []byte, offset int64) (int, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	held, err := h.span(offset, len(p))
	return copy(p, held), err
}

// WriteAt is for loading it.
func (h *shard) WriteAt(p []byte, offset int64) (int, error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	held, err := h.span(offset, len(p))
	return copy(held, p), err
}
