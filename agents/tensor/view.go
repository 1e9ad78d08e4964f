//go:build linux

package tensor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// View is a range of a tensor's rows as one run of bytes, on whatever nodes they are.
type View struct {
	service     *Service
	table       *table
	start, size int64
}

// View returns the rows that an entry of a checkpoint stands for.
func (s *Service) View(entry protocol.StateTensor) (View, error) {
	t, err := s.table(entry.Served)
	if err != nil {
		return View{}, err
	}
	if entry.Type != t.Type || !slices.Equal(entry.Whole, t.Shape) || len(entry.Shape) != len(t.Shape) || len(entry.Offset) == 0 {
		return View{}, fmt.Errorf("the tensor %s is %s", t.Name, t.Array)
	}
	rows := selection{first: entry.Offset[0], count: entry.Shape[0]}
	return s.view(t, rows), t.check(rows)
}

func (s *Service) view(t *table, rows selection) View {
	return View{s, t, rows.first * t.unit, rows.count * t.unit}
}

type stilling struct {
	Tensor int64
	Change int
}

// KeepStill has all writes to its shards wait until release is called, which it must be also after an error.
func (v View) KeepStill() (release func(), err error) {
	var stilled []int
	for part, node := range v.table.Nodes {
		if max(v.table.Bounds[part]*v.table.unit, v.start) >= min(v.table.Bounds[part+1]*v.table.unit, v.start+v.size) {
			continue
		}
		if _, err = ask[any](v.service, node, order{Still: &stilling{v.table.ID, 1}}); err != nil {
			break
		}
		stilled = append(stilled, node)
	}
	return func() {
		for _, node := range stilled {
			_, _ = ask[any](v.service, node, order{Still: &stilling{v.table.ID, -1}}) // one that is gone holds nobody up
		}
	}, err
}

// ReadAt implements io.ReaderAt.
func (v View) ReadAt(p []byte, offset int64) (int, error) {
	return v.move(protocol.ReadRows, p, offset)
}

// WriteAt implements io.WriterAt.
func (v View) WriteAt(p []byte, offset int64) (int, error) {
	return v.move(protocol.WriteRows, p, offset)
}

func (v View) move(action protocol.RowAction, p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	} else if offset < 0 || offset > v.size-int64(len(p)) {
		return 0, io.ErrUnexpectedEOF
	}
	m := v.table.motion(action, selection{})
	if offset%m.Unit != 0 || int64(len(p))%m.Unit != 0 {
		m.Unit = 1
	}
	m.first, m.count = (v.start+offset)/m.Unit, int64(len(p))/m.Unit
	if err := v.service.move(v.table, m, p); err != nil {
		return 0, v.service.office.Explain(err)
	}
	return len(p), nil
}

// Query reads a few rows of a tensor by its name, for someone who is no rank.
func (s *Service) Query(ctx context.Context, query job.RowQuery) (job.TensorRows, error) {
	all := s.all()
	at := slices.IndexFunc(all, func(t *table) bool { return t.Name == query.Name })
	if at < 0 {
		return job.TensorRows{}, fmt.Errorf("%w: %s", ErrNotFound, query.Name)
	}
	t := all[at]
	m := t.motion(protocol.ReadRows, listed(query.IDs))
	if stop := t.rows(); len(query.IDs) == 0 {
		if query.Start > stop {
			return job.TensorRows{}, protocol.Errorf(protocol.Invalid, "row %d is out of range: the tensor %s has %d", query.Start, t.Name, stop)
		} else if query.Stop != nil {
			stop = min(stop, *query.Stop)
		}
		m.selection = selection{first: query.Start, count: max(stop-query.Start, 0)}
	}
	err := t.check(m.selection)
	if err == nil && m.count > 0 && m.Unit > job.MaxRowQueryBytes {
		err = fmt.Errorf("a row has %d bytes, more than the %d that one request may read; have the ranks call save()", m.Unit, job.MaxRowQueryBytes)
	} else if err == nil && m.count > job.MaxRowQueryBytes/max(m.Unit, 1) {
		err = fmt.Errorf("%d rows of %d bytes are more than the %d bytes that one request may read; the CLI's --out makes several", m.count, m.Unit, job.MaxRowQueryBytes)
	}
	if err != nil {
		return job.TensorRows{}, s.office.Explain(err)
	}
	rows := job.TensorRows{Type: t.Type, Shape: append([]int64{m.count}, t.Shape[1:]...), Data: make([]byte, m.bytes())}
	for from, to := range spans.Of(m.count, pieceIDs) {
		if err := s.move(t, m.slice(from, to), rows.Data[from*m.Unit:to*m.Unit]); err != nil || ctx.Err() != nil {
			return job.TensorRows{}, s.office.Explain(cmp.Or(err, ctx.Err()))
		}
	}
	return rows, nil
}
