//go:build linux

package shuffle

import (
	"cmp"
	"fmt"
	"os"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/permutation"
	"github.com/rankyard/rankyard/internal/records"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const maxShards = 100_000

// rewrite cuts the order into shards, and gives each rank a run of them to write.
func (c *call) rewrite(request protocol.Rewrite) error {
	d, err := c.dataset()
	suffix, wrongSuffix := records.ShardSuffix(request.Suffix)
	switch {
	case err != nil:
	case request.Shards < 1 || request.Shards > maxShards:
		err = fmt.Errorf("there can be 1 to %d shards", maxShards)
	case wrongSuffix != nil:
		err = fmt.Errorf("the shards' suffix %w", wrongSuffix)
	default:
		request.Suffix = cmp.Or(suffix, d.plan.Extension())
	}
	if err := c.begin(fmt.Sprintf("writing %d shards to %s with seed %d", request.Shards, request.Out, request.Seed), err); err != nil {
		return err
	}
	token, err := together.Pick(c, 1, stored.NewToken())
	if err != nil {
		return err
	}
	out, err := openOutput(c.ctx, request.Out, d.node, token, c.service.config.SpillDir)
	if err == nil {
		defer out.discard()
	}
	if err := c.agree(err); err != nil {
		return err
	}
	all, firstShard := uint64(d.deal.records), func(rank int) int { return int(spans.Cut(uint64(request.Shards), rank, c.world())) }
	ends := make([]uint64, c.world())
	for rank := range ends {
		ends[rank] = spans.Cut(all, firstShard(rank+1), request.Shards)
	}
	whole := d.deal
	whole.span = func(rank int) (uint64, uint64) { return spans.Cut(all, firstShard(rank), request.Shards), ends[rank] }
	scale := float64(c.world()) / float64(all+1)
	route := router(func(_ int, place uint64) (int, error) {
		rank := int(float64(place) * scale) // nearly always right, where a search would mispredict at every step
		for rank > 0 && place < ends[rank-1] {
			rank--
		}
		for place >= ends[rank] {
			rank++
		}
		return rank, nil
	})
	err = c.exchangeRecords(whole, func(e *exchange) error { return c.giveFiles(e, d, permutation.New(all, request.Seed, 0), route) },
		func(e *exchange, box *inbox) error {
			w := &shardWriter{request: request, plan: d.plan, out: out, next: firstShard(c.rank), all: all}
			defer w.abandon()
			err := e.drain(box, w.write)
			for err == nil && w.next < firstShard(c.rank+1) { // those with no record
				err = w.advance()
			}
			if err != nil {
				return err
			}
			return w.finish()
		})
	if err != nil {
		return err
	}
	if err := c.agree(out.publish(c.ctx, c.rank == 0)); err != nil {
		return err
	}
	out.keep()
	return nil
}

// shardWriter writes a rank's shards, one after another.
type shardWriter struct {
	request protocol.Rewrite
	plan    *records.Plan
	out     output
	all     uint64
	next    int    // the shard after the open one
	end     uint64 // of the open one's places
	name    string
	file    *os.File
	writer  records.Writer
}

func (w *shardWriter) write(place uint64, record []byte) error {
	for place >= w.end {
		if err := w.advance(); err != nil {
			return err
		}
	}
	return w.writer.Write(record)
}

func (w *shardWriter) advance() (err error) {
	if err := w.finish(); err != nil {
		return err
	}
	w.name = fmt.Sprintf("part-%05d%s", w.next, w.request.Suffix)
	if w.file, err = w.out.create(w.name); err != nil {
		return err
	}
	w.next++
	w.writer, w.end = w.plan.NewWriter(w.file), spans.Cut(w.all, w.next, w.request.Shards)
	return nil
}

func (w *shardWriter) finish() error {
	if w.file == nil {
		return nil
	}
	defer w.abandon()
	if err := w.writer.Close(); err != nil {
		return err
	}
	return w.out.store(w.name, w.file)
}

func (w *shardWriter) abandon() {
	if w.file != nil {
		_ = w.file.Close() // it has been synced, or is not wanted
		w.file = nil
	}
}
