//go:build linux

package tensor

import (
	"fmt"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
)

// table is a tensor as one node has it.
type table struct {
	layout
	unit  int64 // rowBytes
	shard *shard

	reporting sync.Mutex // guards reported, and keeps reports in order
	reported  job.TensorShard
}

func newTable(l layout, node int) (*table, error) {
	rows := l.rangeOn(node)
	s, err := newShard(l.Type, rows, l.rowBytes())
	if err != nil {
		return nil, err
	}
	return &table{layout: l, unit: l.rowBytes(), shard: s, reported: job.TensorShard{
		ID: l.ID, Name: l.Name, Type: l.Type, Shape: l.Shape, FirstRow: rows[0], Rows: rows[1] - rows[0], Bytes: int64(len(s.data)),
	}}, nil
}

// report sends the shard's record, if that is new or has changed.
func (t *table) report(send func(job.TensorShard), change func(*job.TensorShard)) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	before, now := t.reported, &t.reported
	change(now)
	now.ReadBytes, now.WrittenBytes = t.shard.read.Load(), t.shard.written.Load()
	same := now.Persistent == before.Persistent && now.Freed == before.Freed && now.ReadBytes == before.ReadBytes && now.WrittenBytes == before.WrittenBytes
	if !before.Freed && (!same || before.At.IsZero()) {
		now.At = time.Now()
		send(*now)
	}
}

// check refuses rows that the tensor does not have.
func (t *table) check(s selection) error {
	for _, id := range s.ids {
		if uint64(id) >= uint64(t.rows()) {
			return fmt.Errorf("id %d is out of range: the tensor %s has %d rows", id, t.Name, t.rows())
		}
	}
	if s.ids == nil && (s.first < 0 || s.count < 0 || s.first > t.rows()-s.count) {
		return fmt.Errorf("rows %d to %d are out of range: the tensor %s has %d", s.first, s.first+s.count, t.Name, t.rows())
	}
	return nil
}
