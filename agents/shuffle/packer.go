//go:build linux

package shuffle

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/permutation"
)

const (
	// Records are read, paid for and counted in batches of about this size.
	batchBytes   = 1 << 20
	batchRecords = 32 << 10
	// nobody is the rank of a record that is left out.
	nobody = -1
)

// packer is one goroutine's sending of records.
type packer struct {
	*exchange
	order   *permutation.Permutation
	parcels []parcel // by node
	places  []uint64
}

func (e *exchange) newPacker(order *permutation.Permutation) *packer {
	return &packer{exchange: e, order: order, parcels: make([]parcel, len(e.crew.nodes))}
}

// router returns the rank for a batch's record, which has a place.
type router func(index int, place uint64) (rank int, err error)

// inTurn deals the places from first on to the ranks in turn.
func inTurn(first uint64, ranks int) router {
	return func(_ int, place uint64) (int, error) {
		if place < first {
			return nobody, nil
		}
		return int((place - first) % uint64(ranks)), nil
	}
}

// pack sends records whose numbers start at first.
func (p *packer) pack(first uint64, batch [][]byte, route router) error {
	bytes := 0
	for _, record := range batch {
		if bytes += len(record); len(record) > sorter.MaxRecord {
			return fmt.Errorf("a record of %d bytes is too large: the limit is 4 GiB", len(record))
		}
	}
	if err := p.pacer.pay(p.ctx, bytes+len(batch)*sorter.HeaderBytes); err != nil {
		return err
	}
	p.places = slices.Grow(p.places[:0], len(batch))[:len(batch)]
	p.order.Places(first, p.places)
	for i, record := range batch {
		rank, err := route(i, p.places[i])
		if err != nil {
			return err
		} else if rank == nobody {
			continue
		}
		to := p.crew.seats[rank]
		open := &p.parcels[to.node]
		if size := sorter.HeaderBytes + len(record); size > cap(open.entries)-len(open.entries) {
			if err := p.post(to.node); err != nil {
				return err
			}
			open.entries = p.buffer(size)
		}
		open.entries, open.records = sorter.AppendEntry(open.entries, p.places[i], to.lane, record), open.records+1
	}
	p.note(func(s *job.Shuffle) {
		s.ReadRecords, s.ReadBytes = s.ReadRecords+int64(len(batch)), s.ReadBytes+int64(bytes)
		s.Done = s.ReadRecords
	})
	return nil
}

// buffer returns an empty package. A record that is larger than one gets its own.
func (p *packer) buffer(size int) []byte {
	if size <= p.packageBytes {
		select {
		case spare := <-p.spare:
			return spare
		default:
		}
	}
	return make([]byte, 0, max(size, p.packageBytes))
}

func (p *packer) post(node int) error {
	full := p.parcels[node]
	if p.parcels[node] = (parcel{}); full.records == 0 {
		return nil
	}
	if node == p.crew.self {
		defer p.recycle(full.entries)
		_, err := p.deliver(full.entries)
		return err
	}
	select {
	case p.queues[node] <- full:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}

// flush sends the packages that are not full.
func (p *packer) flush() error {
	for node := range p.parcels {
		if err := p.post(node); err != nil {
			return err
		}
	}
	return nil
}
