//go:build linux

package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// deal describes a round that moves records. Apart from giving, it is the same on all ranks.
type deal struct {
	records int64 // that all ranks get together
	bytes   int64 // about as many as those have
	giving  int64 // records that this node reads
	// span returns the range in which a rank's places lie.
	span func(rank int) (from, to uint64)
}

// exchange is a node's sending and receiving in one round.
type exchange struct {
	*round
	allowance
	spillDir string
	pages    *sorter.Pages
	queues   []chan parcel // by node
	spare    chan []byte

	receiving sync.Mutex // guards the rest
	inboxes   []inbox    // by lane
	unheard   []int      // by node: its streams that have not ended; for this one, its ranks
	complete  chan struct{}
}

// inbox collects one rank's share.
type inbox struct {
	sorter         *sorter.Sorter
	records, bytes int64
}

// exchangeRecords has give send the rank's records, and take drain its share once that is whole.
func (c *call) exchangeRecords(d deal, give func(*exchange) error, take func(*exchange, *inbox) error) error {
	var taken int64
	err := c.run(func(r *round) { r.exchange = c.newExchange(r, d) }, func(r *round) error {
		e := r.exchange
		if err := give(e); err != nil {
			return err
		}
		e.ended(e.crew.self)
		select {
		case <-e.complete:
		case <-e.ctx.Done():
			return context.Cause(e.ctx)
		}
		taken = e.inboxes[c.lane()].records
		return take(e, &e.inboxes[c.lane()])
	})
	total := []int64{taken}
	if err == nil {
		err = c.Sum(total)
	}
	if err == nil && total[0] != d.records {
		err = protocol.Errorf(protocol.Corrupt, "the ranks were to get %d records, and got %d", d.records, total[0])
	}
	return err
}

func (c *call) newExchange(r *round, d deal) *exchange {
	tuning, nodes := c.request.Tuning, len(c.crew.nodes)
	streams := inFlight(tuning)
	e := &exchange{
		round: r, allowance: allow(tuning, c.crew), spillDir: cmp.Or(tuning.SpillDir, c.service.config.SpillDir),
		queues: make([]chan parcel, nodes), spare: make(chan []byte, nodes*streams),
		unheard: slices.Repeat([]int{streams}, nodes), complete: make(chan struct{}),
	}
	e.pages, e.unheard[c.crew.self] = sorter.NewPages(e.pageBytes, e.records, e.spillDir), len(c.crew.local)
	for _, rank := range c.crew.local {
		from, to := d.span(rank)
		expected := (d.bytes + d.records*sorter.HeaderBytes) / int64(c.world())
		e.inboxes = append(e.inboxes, inbox{sorter: sorter.New(e.pages, e.limits, from, to, expected)})
	}
	r.progress.Phase, r.progress.Total = job.ShuffleExchanging, d.giving
	for node := range nodes {
		if node == c.crew.self {
			continue
		}
		e.queues[node] = make(chan parcel)
		for number := range streams {
			for _, serve := range []func(*stream) error{(*stream).send, (*stream).receive} {
				r.running.Go(func() {
					if err := serve(&stream{exchange: e, node: node, number: uint64(number)}); err != nil {
						r.abort(err)
					}
				})
			}
		}
	}
	return e
}

// deliver files a package's entries with their ranks, and returns how many there were.
func (e *exchange) deliver(entries []byte) (count int64, err error) {
	bytes := int64(len(entries))
	e.receiving.Lock()
	defer e.receiving.Unlock()
	for ; len(entries) > 0; count++ {
		place, lane, size := sorter.ParseHeader(entries)
		box := &e.inboxes[lane]
		if err := box.sorter.Add(place, entries[:size]); err != nil {
			return count, fmt.Errorf("%s: %w", e.nodeName(e.crew.self), err)
		}
		box.records, box.bytes, entries = box.records+1, box.bytes+int64(size-sorter.HeaderBytes), entries[size:]
	}
	e.note(func(p *job.Shuffle) {
		p.ReceivedRecords, p.ReceivedBytes = p.ReceivedRecords+count, p.ReceivedBytes+bytes-count*sorter.HeaderBytes
	})
	return count, nil
}

// ended notes that a stream from a node has, or that one of this node's ranks has given all.
func (e *exchange) ended(node int) {
	e.receiving.Lock()
	defer e.receiving.Unlock()
	if e.unheard[node]--; node == e.crew.self && e.unheard[node] == 0 {
		for _, queue := range e.queues {
			if queue != nil {
				close(queue)
			}
		}
	}
	if slices.Max(e.unheard) == 0 {
		e.note(func(p *job.Shuffle) { p.Phase, p.Done, p.Total = job.ShuffleOrdering, 0, p.ReceivedRecords })
		close(e.complete)
	}
}

func (e *exchange) awaited() string {
	e.receiving.Lock()
	defer e.receiving.Unlock()
	var names []string
	for node, count := range e.unheard {
		if count > 0 {
			names = append(names, e.nodeName(node))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", and awaits records from the ranks on " + words.List(names)
}

// drain gives up a rank's share in order. Ordering is less work than exchanging, and is throttled less.
func (e *exchange) drain(box *inbox, emit func(place uint64, record []byte) error) error {
	var records, bytes int
	settle := func() error {
		e.note(func(p *job.Shuffle) { p.Done += int64(records) })
		unpaid := bytes / 4
		records, bytes = 0, 0
		return e.pacer.pay(e.ctx, unpaid)
	}
	err := box.sorter.Drain(func(place uint64, record []byte) error {
		if records, bytes = records+1, bytes+sorter.HeaderBytes+len(record); bytes > batchBytes {
			if err := settle(); err != nil {
				return err
			}
		}
		return emit(place, record)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", e.nodeName(e.crew.self), err)
	}
	return settle()
}

func (e *exchange) close(failed bool) {
	if e.pages.Close(); failed {
		e.service.mesh.Forget(e.context(), uint64(e.Round))
	}
}
