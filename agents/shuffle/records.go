//go:build linux

package shuffle

import (
	"fmt"

	"github.com/rankyard/rankyard/agents/shuffle/sorter"
	"github.com/rankyard/rankyard/internal/permutation"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

func checkRecords(given protocol.Records) error {
	if _, known := modes[given.By]; !known {
		return fmt.Errorf("by is random, hash or numeric, not %q", given.By)
	}
	if given.Scope != "global" && given.Scope != "local" {
		return fmt.Errorf("scope is global or local, not %q", given.Scope)
	}
	if given.Count < 0 || given.Count >= sorter.MaxPlace>>16 {
		return fmt.Errorf("a rank cannot give %d records", given.Count)
	}
	return nil
}

// shuffleRecords deals out what the ranks have in their own memory.
func (c *call) shuffleRecords(given protocol.Records) (share *Share, err error) {
	var stream uint64
	if given.Scope == "local" {
		stream = uint64(c.service.roster.Ranks[c.Index()].Rank + 1)
	}
	if err := c.begin(fmt.Sprintf("shuffle(by=%s, seed=%d)", given.By, given.Seed), checkRecords(given)); err != nil {
		return nil, err
	}
	sizes, err := c.gather(given.Count, given.Data.Bytes)
	if err != nil {
		return nil, err
	}
	var d deal
	var first uint64
	for rank, size := range sizes {
		if rank == c.rank {
			first = uint64(d.records)
		}
		if d.records, d.bytes = d.records+size[0], d.bytes+size[1]; c.crew.seats[rank].node == c.crew.self {
			d.giving += size[0]
		}
	}
	d.span = func(int) (uint64, uint64) { return 0, uint64(d.records) }
	order := permutation.New(uint64(d.records), given.Seed, stream)
	err = c.exchangeRecords(d, func(e *exchange) error { return c.giveRecords(e, order, given, first) },
		func(e *exchange, box *inbox) (err error) {
			share, err = e.collect(box, nil)
			return err
		})
	return share.unless(err)
}

// giveRecords has at least two goroutines, so that one packs while the rank copies for the other.
func (c *call) giveRecords(e *exchange, order *permutation.Permutation, given protocol.Records, first uint64) error {
	parts := min(max(c.crew.readers(), 2), int(given.Data.Bytes/batchBytes)+1)
	return e.atOnce(parts, func(part int) error {
		from, to := spans.Cut(uint64(given.Count), part, parts), spans.Cut(uint64(given.Count), part+1, parts)
		return c.giveRange(e.newPacker(order), given, first, int64(from), int64(to))
	})
}

func (c *call) giveRange(p *packer, given protocol.Records, first uint64, from, to int64) error {
	data, keys := &column{input: c, at: given.Data}, &column{input: c}
	if given.Keys != nil {
		keys.at = *given.Keys
	}
	rankOf := modes[given.By]
	for done := from; done < to; {
		batch, err := data.readSome(done, to)
		var batchKeys [][]byte
		switch {
		case err != nil || rankOf == nil:
		case given.Keys != nil:
			batchKeys, err = keys.read(done, len(batch))
		case given.KeyNumbersAt != nil:
			batchKeys, err = keys.readNumbers(*given.KeyNumbersAt+8*done, len(batch))
		}
		if err != nil {
			return fmt.Errorf("the records of %s: %w", c.describe(), err)
		}
		route := inTurn(0, c.world())
		if rankOf != nil {
			route = func(i int, _ uint64) (int, error) {
				key := keyOf(batch[i])
				if batchKeys != nil {
					key = batchKeys[i]
				}
				rank, valid := rankOf(key, uint64(c.world()))
				if !valid {
					return 0, fmt.Errorf("the key %.40q of record %d of %s is no whole number: %.80q", key, done+int64(i), c.describe(), batch[i])
				}
				return int(rank), nil
			}
		}
		if err := p.pack(first+uint64(done), batch, route); err != nil {
			return err
		}
		done += int64(len(batch))
	}
	return p.flush()
}
