//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// header is what the lead decided about a save when it began.
type header struct {
	ID       stored.ID          `json:"id"`
	Step     int64              `json:"step"`
	Kind     job.CheckpointKind `json:"kind"`
	Slot     int                `json:"slot"`
	Attempt  int                `json:"attempt"`
	At       time.Time          `json:"at"`
	Crew     []member           `json:"crew"`
	Schedule protocol.Schedule  `json:"schedule"`
}

// member is a runner, and the ranks that it had.
type member struct {
	stored.Peer
	First int `json:"first"`
	Ranks int `json:"ranks"`
}

func (m member) hasAny(ranks stored.Holders) bool {
	at, _ := slices.BinarySearch(ranks, m.First)
	return len(ranks) == 0 || at < len(ranks) && ranks[at] < m.First+m.Ranks
}

func (m member) hasAll(ranks stored.Holders) bool {
	return len(ranks) > 0 && ranks[0] >= m.First && ranks[len(ranks)-1] < m.First+m.Ranks
}

// save is what one node holds of a save.
type save struct {
	header
	desk *desk

	// Guarded by the folder.
	parts    map[int]*part // by rank
	manifest *stored.Manifest
	mirrors  bool
	settled  bool // the lead is done with it
	durable  bool

	reading sync.RWMutex // guards the rest, and is held to read from the spots
	spots   map[int][]spot
	evicted bool
}

// part is what one rank has staged. It changes no more once it has a table or a problem.
type part struct {
	source  io.ReaderAt // a *buffer, unless it is streamed from the rank itself
	at      map[string]int64
	blocked time.Duration
	table   *stored.Part
	problem *protocol.Error
}

// spot is where the node has one piece of a file.
type spot struct {
	at, bytes int64 // in the file
	source    io.ReaderAt
	offset    int64
}

func (s *save) evict() {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.evicted, s.spots = true, nil
}

// use runs read unless the save has been evicted, and holds that off meanwhile.
func (s *save) use(read func() error) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if s.evicted {
		return fs.ErrNotExist
	}
	return read()
}

func (s *save) add(spots map[int][]spot) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.spots == nil {
		s.spots = map[int][]spot{}
	}
	for file, more := range spots {
		all := slices.Concat(s.spots[file], more)
		slices.SortFunc(all, func(a, b spot) int { return cmp.Compare(a.at, b.at) })
		s.spots[file] = all
	}
}

// readAt is stored.Source's ReadAt.
func (s *save) readAt(file int, p []byte, offset int64) error {
	return s.use(func() error {
		spots := s.spots[file]
		after, _ := slices.BinarySearchFunc(spots, offset+1, func(s spot, at int64) int { return cmp.Compare(s.at, at) })
		if after == 0 || offset+int64(len(p)) > spots[after-1].at+spots[after-1].bytes {
			return fs.ErrNotExist
		}
		found := spots[after-1]
		_, err := found.source.ReadAt(p, found.offset+offset-found.at)
		return err
	})
}

func arrayOf(t protocol.StateTensor) stored.Array {
	return stored.Array{Type: t.Type, ItemBytes: t.ItemBytes, Shape: append([]int64{}, t.Shape...), Whole: t.Whole, Offset: t.Offset}
}

// tabulate reads all that a rank has staged, for its checksums.
func (s *save) tabulate(staged *protocol.Stage, source io.ReaderAt) (*stored.Part, error) {
	table := &stored.Part{Entries: map[string]stored.Given{}, Tensors: map[string]stored.Held{}}
	for name, entry := range staged.Entries {
		table.Entries[name] = stored.Given(entry)
	}
	alone := len(s.Crew) == 1 && s.Crew[0].Ranks == 1 // with nobody to be the same as
	var scratch []byte
	for _, t := range staged.Tensors {
		held, hash := stored.Held{Array: arrayOf(t), Adapts: t.Adapts}, xxhash.New()
		for offset := int64(0); offset < held.Bytes(); offset += stored.BlockBytes {
			err := s.use(func() (err error) {
				size := min(stored.BlockBytes, held.Bytes()-offset)
				var block []byte
				if b, inMemory := source.(*buffer); inMemory {
					block = b.mapping[t.At+offset:][:size]
				} else {
					scratch = slices.Grow(scratch[:0], int(size))[:size]
					block = scratch
					_, err = source.ReadAt(block, t.At+offset)
				}
				if held.Checksums = held.Checksums.Append(block); !alone {
					_, _ = hash.Write(block)
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		held.Hash = hash.Sum64()
		table.Tensors[t.Name] = held
	}
	return table, nil
}

// gathered is a node's answer about a save: the manifest if it knows that, or else its ranks' tables.
type gathered struct {
	Manifest *stored.Manifest `json:"manifest,omitempty"`
	Parts    []stored.Part    `json:"parts,omitempty"`
	Blocked  time.Duration    `json:"blocked"`
	Streamed bool             `json:"streamed"`
}

// errNoRoom is how a rank declines a save to memory.
var errNoRoom = protocol.Errorf(protocol.Invalid, "it does not fit into memory")

// gather waits until the node's ranks have all staged a save, or one never will.
func (f *folder) gather(ctx context.Context, h header) (all gathered, err error) {
	var problem *protocol.Error
	err = f.Await(ctx, func() bool {
		all, problem = gathered{}, nil
		s, d, replaced := f.find(h.ID), f.desk, f.session.Epoch > h.ID.Epoch
		parts := map[int]*part{}
		if s != nil {
			d, parts, all.Manifest = s.desk, s.parts, s.manifest
		}
		for local, index := range d.ranks {
			switch p := parts[d.first+local]; {
			case p == nil && replaced:
				problem = protocol.Errorf(protocol.PeerLost, "%s never saved it", d.attempt.Roster.Describe(index))
			case p == nil:
				problem = d.attempt.absence(index)
			case p.table == nil:
				problem = p.problem
			default:
				_, inMemory := p.source.(*buffer)
				all.Parts, all.Blocked, all.Streamed = append(all.Parts, *p.table), max(all.Blocked, p.blocked), all.Streamed || !inMemory
			}
			if problem != nil {
				return true
			}
		}
		return len(all.Parts) == len(d.ranks)
	})
	if problem != nil {
		return gathered{}, problem
	}
	if all.Manifest != nil {
		all.Parts = nil
	}
	return all, err
}

// seal tells the node where its ranks' tensors go in the files, by which they are known from then on.
func (f *folder) seal(_ context.Context, m *stored.Manifest) (sealed bool, err error) {
	f.Lock()
	s := f.find(m.ID)
	if s == nil || s.manifest != nil {
		f.Unlock()
		return s != nil, nil
	}
	spots := map[int][]spot{}
	for name, tensor := range m.Tensors {
		for _, piece := range tensor.Pieces {
			for rank, p := range s.parts {
				if piece.Ranks.Has(rank) && piece.Bytes() > 0 {
					spots[piece.File] = append(spots[piece.File], spot{piece.At, piece.Bytes(), p.source, p.at[name]})
					break
				}
			}
		}
	}
	f.Unlock()
	s.add(spots)
	f.Change(func() { s.manifest = m })
	return true, nil
}

// settlement says that the lead is done with a save.
type settlement struct {
	ID      stored.ID `json:"id"`
	Durable bool      `json:"durable"`
	// Witness repeats the Records to the registry.
	Witness stored.Peer      `json:"witness,omitzero"`
	Records []job.Checkpoint `json:"records,omitempty"`
}

func (f *folder) settle(_ context.Context, news settlement) (nothing, error) {
	if news.Witness == f.vault.config.Self { // first, since a node whose saves are settled may close its log
		for _, record := range news.Records {
			f.currentDesk().attempt.Reporter.Record(record)
		}
	}
	f.Change(func() {
		if s := f.find(news.ID); s != nil {
			s.settled, s.durable = true, s.durable || news.Durable
		}
	})
	return nothing{}, nil
}

func checkStaged(staged *protocol.Stage, bufferBytes int64) error {
	names := map[string]bool{}
	for _, t := range staged.Tensors {
		array := arrayOf(t)
		err := array.Check()
		if err == nil && (names[t.Name] || t.At < 0 || !staged.Streamed && t.At > bufferBytes-array.Bytes()) {
			err = errors.New("it is named twice, or lies outside the buffer")
		}
		if names[t.Name] = true; err != nil {
			return fmt.Errorf("the tensor %q: %w", t.Name, err)
		}
	}
	return nil
}
