//go:build linux

package tensor

import (
	"io"
	"runtime"
	"slices"

	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Window is the shared memory through which a rank gives a request's input and takes its output.
type Window interface {
	io.ReaderAt
	io.WriterAt
	// Load returns some of the input, in the window. It is good until the next call of any method.
	Load(offset, bytes int64) ([]byte, error)
	// Emit has fill write some of the output in the window, and say which ranges the rank may take.
	Emit(offset, bytes int64, fill func(room []byte, ready func(from, to int64)) error) error
}

// One core cannot keep enough random reads under way. So a few gather local rows, in
// portions that the rank copies while the next are gathered.
const portionBytes = 512 << 10

var gatherers = min(runtime.GOMAXPROCS(0), 4)

// transfer is a motion between a tensor and a rank's arrays. Its ids, if it is listed, are still in the input.
type transfer struct {
	motion
	table           *table
	window          Window
	listed          bool
	idsAt, valuesAt int64
}

// Move does a rank's call on rows. It changes nothing unless all its ids are in range.
func (s *Service) Move(window Window, call protocol.Rows) error {
	t, err := s.table(call.Tensor)
	if err == nil && call.Action == protocol.AddRows {
		_, err = addendOf(t.Type)
	}
	if err == nil {
		x := transfer{motion: t.motion(call.Action, selection{first: call.First, count: call.Count}), table: t, window: window, listed: call.Listed}
		if call.Listed && call.Action != protocol.ReadRows {
			x.valuesAt = 8 * call.Count
		}
		err = s.transfer(x)
	}
	if err != nil {
		return s.office.Explain(err)
	}
	return nil
}

func (s *Service) transfer(x transfer) error {
	if !x.listed {
		if err := x.table.check(x.selection); err != nil {
			return err
		}
		return s.transferPieces(x, x.motion, 0)
	}
	if x.Action != protocol.ReadRows && x.count > pieceIDs { // they are read twice, so that they need not all be held
		if err := x.eachList(func(motion, int64) error { return nil }); err != nil {
			return err
		}
	}
	return x.eachList(func(m motion, done int64) error { return s.transferPieces(x, m, done) })
}

// eachList reads and checks the ids, some at a time.
func (x transfer) eachList(use func(m motion, done int64) error) error {
	for from, to := range spans.Of(x.count, pieceIDs) {
		raw, err := x.window.Load(x.idsAt+8*from, 8*(to-from))
		if err != nil {
			return err
		}
		m := motion{x.purpose, listed(slices.Clone(memory.As[int64](raw)))}
		if err := x.table.check(m.selection); err != nil {
			return err
		}
		if err := use(m, from); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) transferPieces(x transfer, m motion, done int64) (err error) {
	for from, to := range spans.Of(m.count, rowsIn(pieceBytes, m.Unit)) {
		piece, offset := m.slice(from, to), x.valuesAt+(done+from)*m.Unit
		switch {
		case piece.bytes() == 0:
		case piece.Action == protocol.ReadRows:
			err = s.give(x, piece, offset)
		default:
			err = s.take(x, piece, offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// give and take need a copy only of a row that is larger than a piece.
func (s *Service) give(x transfer, piece motion, offset int64) error {
	if piece.bytes() > pieceBytes {
		row := make([]byte, piece.bytes())
		err := s.move(x.table, piece, row)
		if err == nil {
			_, err = x.window.WriteAt(row, offset)
		}
		return err
	}
	size := piece.count
	if x.table.isAllOn(s.roster.Self, piece.selection) {
		size = rowsIn(portionBytes, piece.Unit)
	}
	return x.window.Emit(offset, piece.bytes(), func(room []byte, ready func(from, to int64)) error {
		return inLanes(gatherers, piece.count, size, func(_ int, from, to int64) error {
			err := s.move(x.table, piece.slice(from, to), room[from*piece.Unit:to*piece.Unit])
			if err == nil {
				ready(from*piece.Unit, to*piece.Unit)
			}
			return err
		})
	})
}

func (s *Service) take(x transfer, piece motion, offset int64) (err error) {
	var data []byte
	if piece.bytes() > pieceBytes {
		data = make([]byte, piece.bytes())
		_, err = x.window.ReadAt(data, offset)
	} else {
		data, err = x.window.Load(offset, piece.bytes())
	}
	if err != nil {
		return err
	}
	return s.move(x.table, piece, data)
}

func (t *table) isAllOn(node int, s selection) bool {
	first, last := s.first, s.first+s.count-1
	if s.ids != nil {
		first, last = slices.Min(s.ids), slices.Max(s.ids)
	}
	rows := t.rangeOn(node)
	return rows[0] <= first && last < rows[1]
}
