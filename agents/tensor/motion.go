//go:build linux

package tensor

import (
	"cmp"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const (
	// A piece is as much of a rank's call as is under way at once.
	pieceBytes = 8 << 20
	pieceIDs   = 32 << 10
	// A segment is as much as is done under a shard's lock, and as travels in one message.
	segmentBytes = 1 << 20
)

// depositGradients is an action between runners only.
const depositGradients protocol.RowAction = 255

// selection is some rows: a list of them, or else a range.
type selection struct {
	first, count int64
	ids          []int64
}

func listed(ids []int64) selection { return selection{count: int64(len(ids)), ids: ids} }

// purpose is what a motion does.
type purpose struct {
	Action protocol.RowAction
	Tensor int64
	Unit   int64 // the bytes of a row; or 1, to select bytes instead
	Round  int64 // with Rank, whose gradients they are
	Rank   int64
}

// motion is an action on some rows.
type motion struct {
	purpose
	selection
}

func (t *table) motion(action protocol.RowAction, s selection) motion {
	return motion{purpose{Action: action, Tensor: t.ID, Unit: t.unit}, s}
}

func (m motion) bytes() int64 { return m.count * m.Unit }

func (m motion) slice(from, to int64) motion {
	if m.first, m.count = m.first+from, to-from; m.ids != nil {
		m.ids = m.ids[from:to]
	}
	return m
}

func (m motion) segments() iter.Seq2[int64, int64] {
	return spans.Of(m.count, rowsIn(segmentBytes, m.Unit))
}

// rowsIn is at least one, since a row is never divided.
func rowsIn(bytes, rowBytes int64) int64 { return max(bytes/max(rowBytes, 1), 1) }

// inLanes does work for all the spans, also after a failure, on up to so many goroutines.
func inLanes(lanes int, total, size int64, work func(lane int, from, to int64) error) error {
	var taken atomic.Int64
	var others sync.WaitGroup
	failures := make([]error, max(min(int64(lanes), (total+size-1)/size), 1))
	run := func(lane int) {
		for from := taken.Add(size) - size; from < total; from = taken.Add(size) - size {
			failures[lane] = cmp.Or(failures[lane], work(lane, from, min(from+size, total)))
		}
	}
	for lane := 1; lane < len(failures); lane++ {
		others.Go(func() { run(lane) })
	}
	run(0)
	others.Wait()
	return cmp.Or(failures...)
}

// values are a motion's rows on the caller's side: those of data at the places, or without places, all.
type values struct {
	data   []byte
	places []int32
}

func (v values) row(i int, unit int64) []byte {
	if v.places != nil {
		i = int(v.places[i])
	}
	return v.data[int64(i)*unit:][:unit]
}

func (v values) slice(from, to, unit int64) values {
	if v.places != nil {
		return values{v.data, v.places[from:to]}
	}
	return values{data: v.data[from*unit : to*unit]}
}

// leg is what one node has to do of a motion.
type leg struct {
	node int
	motion
	values
}

func (t *table) legs(m motion, data []byte) []leg {
	legs := make([]leg, 0, 1)
	if m.ids == nil {
		scale := t.unit / m.Unit
		for part, node := range t.Nodes {
			from, to := max(t.Bounds[part]*scale-m.first, 0), min(t.Bounds[part+1]*scale-m.first, m.count)
			if from < to {
				legs = append(legs, leg{node, m.slice(from, to), values{data: data}.slice(from, to, m.Unit)})
			}
		}
		return legs
	}
	if part, is := t.onlyPart(m.ids); is {
		return append(legs, leg{t.Nodes[part], m, values{data: data}})
	}
	ids, places := make([][]int64, len(t.Nodes)), make([][]int32, len(t.Nodes))
	for place, id := range m.ids {
		part := t.partOf(id)
		ids[part], places[part] = append(ids[part], id), append(places[part], int32(place))
	}
	for part, node := range t.Nodes {
		if ids[part] != nil {
			legs = append(legs, leg{node, motion{m.purpose, listed(ids[part])}, values{data, places[part]}})
		}
	}
	return legs
}

func (t *table) onlyPart(ids []int64) (int, bool) {
	part := t.partOf(ids[0])
	for _, id := range ids {
		if id < t.Bounds[part] || id >= t.Bounds[part+1] {
			return 0, false
		}
	}
	return part, true
}

var stagings = sync.Pool{New: func() any { return new([]byte) }}

// move carries out a motion that has been checked, on all its nodes at once. data has its rows, in its order.
func (s *Service) move(t *table, m motion, data []byte) error {
	if m.bytes() == 0 {
		return nil
	}
	legs := t.legs(m, data)
	if len(legs) == 1 {
		return s.travel(t, legs[0], nil)
	}
	var staging []byte // where listed rows lie by node
	if m.ids != nil {
		kept := stagings.Get().(*[]byte)
		defer stagings.Put(kept)
		staging = sized(kept, m.bytes())
	}
	var travelling sync.WaitGroup
	failures := make([]error, len(legs))
	for i, l := range legs {
		var own []byte
		if staging != nil && l.node != s.roster.Self {
			own, staging = staging[:l.bytes()], staging[l.bytes():]
		}
		travelling.Go(func() { failures[i] = s.travel(t, l, own) })
	}
	travelling.Wait()
	return cmp.Or(failures...)
}

func (s *Service) travel(t *table, l leg, staging []byte) error {
	switch {
	case l.node == s.roster.Self:
		return t.shard.carryOut(l.motion, l.values)
	case l.places == nil:
		return s.exchange(l.node, l.motion, l.data)
	}
	packed := values{data: staging}
	for i := 0; i < len(l.places) && l.Action != protocol.ReadRows; i++ {
		copy(packed.row(i, l.Unit), l.row(i, l.Unit))
	}
	err := s.exchange(l.node, l.motion, staging)
	for i := 0; i < len(l.places) && l.Action == protocol.ReadRows; i++ {
		copy(l.row(i, l.Unit), packed.row(i, l.Unit))
	}
	return err
}

// sized returns so much of a buffer, which it replaces if that is too small.
func sized(buffer *[]byte, bytes int64) []byte {
	if int64(len(*buffer)) < bytes {
		*buffer = make([]byte, bytes)
	}
	return (*buffer)[:bytes]
}
