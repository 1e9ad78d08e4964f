//go:build linux

package shuffle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/permutation"
	"github.com/rankyard/rankyard/internal/records"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// dataset is one rank's view of some files that have been surveyed.
type dataset struct {
	node    records.Node
	plan    *records.Plan
	readers []int    // by split: the rank that reads it
	firsts  []uint64 // by split: its first record's number
	deal    deal     // of all its records
}

type datasetKey struct {
	index int // in the roster
	line  string
}

func (s *Service) keepDataset(c *call, d *dataset) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := (datasetKey{c.Index(), c.name.Line}); d == nil {
		delete(s.datasets, key)
	} else {
		s.datasets[key] = d
	}
}

func (c *call) dataset() (*dataset, error) {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	if d := c.service.datasets[datasetKey{c.Index(), c.name.Line}]; d != nil {
		return d, nil
	}
	return nil, errors.New("the dataset has been closed")
}

func (c *call) survey(request protocol.Survey) (surveyed protocol.Surveyed, err error) {
	options := records.Options{Format: request.Format, RecordBytes: request.RecordBytes, Columns: request.Columns, Native: request.ForRewrite}
	d := &dataset{node: records.Node{
		Workdir: request.Workdir, Environment: storage.Environment{Variables: request.Variables, NodeStorage: c.service.config.NodeStorage},
	}}
	arguments := fmt.Sprintf("%q, format=%q, record_bytes=%d, columns=%q", request.Patterns, options.Format, options.RecordBytes, options.Columns)
	if len(arguments) > 300 {
		arguments = fmt.Sprintf("%.200s… with checksum %x", arguments, xxhash.Sum64String(arguments))
	}
	label := fmt.Sprintf("Dataset(%s, %s)", arguments, request.Label)
	if err := c.begin(label, nil); err != nil {
		return surveyed, err
	}
	found, err := c.findFiles(d.node, request.Patterns, options)
	if err != nil {
		return surveyed, err
	}
	var holders [][]int
	if d.plan, holders, err = records.NewPlan(request.Patterns, options, found); err != nil {
		return surveyed, err // as on all ranks
	}
	d.readers = assign(d.plan.Splits, holders, c.crew)
	if err := c.count(d); err != nil {
		return surveyed, err
	}
	c.service.keepDataset(c, d)
	surveyed = protocol.Surveyed{Records: d.deal.records, Header: d.plan.Header, Rows: d.plan.Extension() == ".parquet", Tagged: d.plan.Tagged}
	for i, fingerprint := range d.plan.Fingerprints() {
		surveyed.Files = append(surveyed.Files, protocol.SurveyedFile{Name: d.plan.Files[i].Name, Fingerprint: fingerprint})
	}
	return surveyed, nil
}

// findFiles returns what each node has. A list that many nodes have travels once.
func (c *call) findFiles(node records.Node, patterns []string, options records.Options) (found [][]records.File, err error) {
	var own []records.File
	if c.lane() == 0 {
		own, err = node.Find(c.ctx, patterns, options)
	}
	if err := c.agree(err); err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(own) // plain data
	digests, err := c.gather(int64(xxhash.Sum64(encoded)))
	lists := map[int64][]records.File{}
	for rank := 0; rank < c.world() && err == nil; rank++ {
		if c.crew.seats[rank].lane > 0 {
			continue
		}
		digest, bid := digests[rank][0], uint8(0)
		if _, known := lists[digest]; !known {
			if rank == c.rank {
				bid = 1
			}
			lists[digest], err = together.Pick(c, bid, own)
		}
		found = append(found, lists[digest])
	}
	return found, err
}

// assign gives each split to the least busy of the nodes that have its file, and there to the ranks in turn.
func assign(splits []records.Split, holders [][]int, c crew) []int {
	ranksOn := make([][]int, len(c.nodes))
	for rank, seat := range c.seats {
		ranksOn[seat.node] = append(ranksOn[seat.node], rank)
	}
	order := make([]int, len(splits))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(len(holders[splits[a].File]), len(holders[splits[b].File])), cmp.Compare(splits[b].Bytes, splits[a].Bytes))
	})
	readers, load, turns := make([]int, len(splits)), make([]int64, len(c.nodes)), make([]int, len(c.nodes))
	for _, i := range order {
		node := slices.MinFunc(holders[splits[i].File], func(a, b int) int { return cmp.Compare(load[a], load[b]) })
		readers[i] = ranksOn[node][turns[node]%len(ranksOn[node])]
		load[node], turns[node] = load[node]+splits[i].Bytes, turns[node]+1
	}
	return readers
}

// eachReader has a few goroutines take the rank's splits from a queue.
func (c *call) eachReader(r *round, d *dataset, read func(splits <-chan int) error) error {
	queue := make(chan int, len(d.readers))
	for split, rank := range d.readers {
		if rank == c.rank {
			queue <- split
		}
	}
	close(queue)
	return r.atOnce(min(c.crew.readers(), len(queue)), func(int) error { return read(queue) })
}

// count reads the files once, so that every record can have its number.
func (c *call) count(d *dataset) error {
	splits, tallies := d.plan.Splits, make([]records.Tally, len(d.plan.Splits))
	isLocal := func(split int) bool { return c.crew.seats[d.readers[split]].node == c.crew.self }
	err := c.run(func(r *round) {
		r.progress.Phase = job.ShuffleSurveying
		for i, split := range splits {
			if isLocal(i) {
				r.progress.Total += split.Bytes
			}
		}
	}, func(r *round) error {
		return c.eachReader(r, d, func(own <-chan int) (err error) {
			for i := range own {
				if tallies[i], err = d.node.Survey(r.ctx, d.plan, i); err != nil {
					return err
				}
				r.note(func(p *job.Shuffle) { p.Done, p.ReadBytes = p.Done+splits[i].Bytes, p.ReadBytes+splits[i].Bytes })
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	var numbers []int64
	for _, tally := range tallies {
		numbers = append(numbers, tally[:]...)
	}
	if err := c.Sum(numbers); err != nil {
		return err
	}
	for i := range tallies {
		numbers = numbers[copy(tallies[i][:], numbers):]
	}
	err = d.plan.Resolve(tallies)
	for i, split := range d.plan.Splits {
		d.firsts = append(d.firsts, uint64(d.deal.records))
		if d.deal.records, d.deal.bytes = d.deal.records+split.Records, d.deal.bytes+split.Bytes; isLocal(i) {
			d.deal.giving += split.Records
		}
	}
	return err
}

// giveFiles sends the records of the rank's splits.
func (c *call) giveFiles(e *exchange, d *dataset, order *permutation.Permutation, route router) error {
	return c.eachReader(e.round, d, func(splits <-chan int) error {
		p := e.newPacker(order)
		for i := range splits {
			next, end := d.firsts[i], d.firsts[i]+uint64(d.plan.Splits[i].Records)
			err := d.node.Read(e.ctx, d.plan, i, func(batch [][]byte) error {
				first := next
				if next += uint64(len(batch)); next > end {
					return fmt.Errorf("%s has changed since it was first read", d.plan.Files[d.plan.Splits[i].File].Name)
				}
				return p.pack(first, batch, route)
			})
			if err != nil {
				return err
			}
		}
		return p.flush()
	})
}

// dealEpoch gives each rank every so-manyth of the places that remain. So whenever all ranks have
// used equally many, the records that were used are the first of the order, whatever the number of ranks.
func (c *call) dealEpoch(epoch protocol.Epoch) (share *Share, err error) {
	d, err := c.dataset()
	if err == nil && (epoch.Skip < 0 || epoch.Skip > d.deal.records) {
		err = fmt.Errorf("position %d is not within the dataset's %d records", epoch.Skip, d.deal.records)
	}
	label := fmt.Sprintf("epoch %d from position %d, with seed=%d and shuffle=%t", epoch.Number, epoch.Skip, epoch.Seed, !epoch.InOrder)
	if err := c.begin(label, err); err != nil {
		return nil, err
	}
	order, all := permutation.Identity(), uint64(d.deal.records)
	if !epoch.InOrder {
		order = permutation.New(all, epoch.Seed, epoch.Number)
	}
	rest := d.deal
	rest.records, rest.span = rest.records-epoch.Skip, func(int) (uint64, uint64) { return uint64(epoch.Skip), all }
	err = c.exchangeRecords(rest, func(e *exchange) error { return c.giveFiles(e, d, order, inTurn(uint64(epoch.Skip), c.world())) },
		func(e *exchange, box *inbox) (err error) {
			if epoch.WithIDs {
				share, err = e.collect(box, order)
			} else {
				share, err = e.collect(box, nil)
			}
			return err
		})
	return share.unless(err)
}
