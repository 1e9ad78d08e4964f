//go:build linux

package tensor

import (
	"io"
	"slices"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Window is the shared memory through which a rank gives a request's input and takes its output.
type Window interface {
	io.ReaderAt
	io.WriterAt
	// Load returns some of the input, in the window. It is good until the next call of any method.
	Load(offset, bytes int64) ([]byte, error)
	// Emit has fill write some of the output, in the window, and does not wait for the rank to take it.
	Emit(offset, bytes int64, fill func([]byte) error) error
}

// Local rows are read in smaller pieces, which the rank copies while the next are gathered.
const localPieceBytes = 512 << 10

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
		return s.forRank(err)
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
	for from, to := range spans(x.count, pieceIDs) {
		raw, err := x.window.Load(x.idsAt+8*from, 8*(to-from))
		if err != nil {
			return err
		}
		m := motion{x.purpose, listed(slices.Clone(viewAs[int64](raw)))}
		if err := x.table.check(m.selection); err != nil {
			return err
		}
		if err := use(m, from); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) transferPieces(x transfer, m motion, done int64) error {
	size := int64(pieceBytes)
	if m.bytes() == 0 {
		return nil
	} else if m.Action == protocol.ReadRows && x.table.isAllOn(s.roster.Self, m.selection) {
		size = localPieceBytes
	}
	for from, to := range spans(m.count, rowsIn(size, m.Unit)) {
		piece := m.slice(from, to)
		err := carry(x.window, piece, x.valuesAt+(done+from)*m.Unit, func(data []byte) error { return s.move(x.table, piece, data) })
		if err != nil {
			return err
		}
	}
	return nil
}

// carry gives move a piece's values, or room for them. Only a row that is larger than a piece takes a copy.
func carry(window Window, piece motion, offset int64, move func([]byte) error) (err error) {
	var data []byte
	switch reads, fits := piece.Action == protocol.ReadRows, piece.bytes() <= pieceBytes; {
	case reads && fits:
		return window.Emit(offset, piece.bytes(), move)
	case reads:
		data = make([]byte, piece.bytes())
		if err = move(data); err == nil {
			_, err = window.WriteAt(data, offset)
		}
		return err
	case fits:
		data, err = window.Load(offset, piece.bytes())
	default:
		data = make([]byte, piece.bytes())
		_, err = window.ReadAt(data, offset)
	}
	if err != nil {
		return err
	}
	return move(data)
}

func (t *table) isAllOn(node int, s selection) bool {
	first, last := s.first, s.first+s.count-1
	if s.ids != nil {
		first, last = slices.Min(s.ids), slices.Max(s.ids)
	}
	rows := t.rangeOn(node)
	return rows[0] <= first && last < rows[1]
}
