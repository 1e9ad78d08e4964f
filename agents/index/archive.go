//go:build linux

package index

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/rankyard/rankyard/agents/checkpoint"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// A stored version is a checkpoint whose step is its number. The entry "index" has its
// tensors, in the SDKs' own notation, and the entry "version" a label.
const (
	idsName, vectorsName = "index/ids", "index/vectors"
	indexEntry           = `{"dict":[["ids",{"array":"` + idsName + `"}],["vectors",{"array":"` + vectorsName + `"}]]}`
	labelVersion         = 1
	retryFor             = 60 // seconds
)

type label struct {
	Format int `json:"index_format"`
	job.IndexVersion
}

// access is what all nodes need, to use storage together.
type access struct {
	Path      string
	Variables map[string]string
	Sequence  uint64 // for their messages
}

type storing struct {
	access
	Version job.IndexVersion
	Counts  []int64 // by node
}

type loading struct {
	access
	LabelOnly bool
}

// loaded is the first node's answer to a load.
type loaded struct {
	Version  job.IndexVersion
	Manifest string
	Bytes    int64
}

// archive has a node store and load an index's versions, as one rank of a checkpoint. The coordinator gives it one order at a time.
type archive struct {
	stock *stock

	mu             sync.Mutex // guards the rest
	saves          *checkpoint.Attempt
	writer, reader *int // its managers
}

// session is one order's use of a manager.
type session struct {
	*colleague
	saves   *checkpoint.Attempt
	manager int
}

func (s session) serve(request protocol.CheckpointRequest) (any, error) {
	request.Manager, request.Timeout = s.manager, math.Inf(1)
	return s.saves.Serve(s.service.office.Context(), s.colleague, request)
}

// use wants mu held.
func (a *archive) use(at access, manager **int, open protocol.OpenCheckpoints, work func(session) error) (err error) {
	service, name := a.stock.service, a.stock.name
	if a.saves == nil {
		a.saves = service.checkpoints.Archive(
			func(ctx context.Context) func(stored.Found) bool { return service.cycle(name).spared(ctx) },
			func(record job.Checkpoint) { service.cycle(name).recorded(record) },
			func(string) {}, // they speak of steps; what matters comes back as an error
		)
	}
	s := session{colleague: &colleague{service: service, sequence: at.Sequence}, saves: a.saves}
	defer func() { s.leaveAfter(err) }()
	if open.Variables = at.Variables; *manager == nil {
		number, err := s.serve(protocol.CheckpointRequest{Open: &open})
		if err != nil {
			return err
		}
		*manager = new(number.(int))
	}
	s.manager = **manager
	return work(s)
}

func (a *archive) store(serial int64, order storing) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	open := protocol.OpenCheckpoints{Path: order.Path, Schedule: protocol.Schedule{RetryFor: retryFor}}
	return a.use(order.access, &a.writer, open, func(s session) error {
		if _, err := s.serve(protocol.CheckpointRequest{Begin: &protocol.Step{Step: order.Version.Number, Force: true, Aside: true}}); err != nil {
			return err
		}
		var first int64
		for _, count := range order.Counts[:s.Index()] {
			first += count
		}
		text, _ := json.Marshal(label{labelVersion, order.Version}) // plain data
		stage := protocol.Stage{
			Entries:  map[string]protocol.StateEntry{"index": {JSON: []byte(indexEntry)}, "version": {JSON: text}},
			Tensors:  tensorsOf(order.Version, first, order.Counts[s.Index()]),
			Streamed: true, // from the shard, so that it takes no second copy
		}
		if s.shard = a.stock.shard(serial); s.shard == nil {
			stage = protocol.Stage{Problem: errGone.Message}
		}
		_, err := s.serve(protocol.CheckpointRequest{Stage: &stage})
		return err
	})
}

func formOf(v job.IndexVersion) form { return form{v.Dim, v.Type, v.Metric} }

func tensorsOf(v job.IndexVersion, first, count int64) []protocol.StateTensor {
	return []protocol.StateTensor{
		{Name: idsName, Type: "int64", ItemBytes: 8, Shape: []int64{count}, Whole: []int64{v.Vectors}, Offset: []int64{first}},
		{
			Name: vectorsName, Type: v.Type, ItemBytes: formOf(v).itemBytes(), At: 8 * count,
			Shape: []int64{count, v.Dim}, Whole: []int64{v.Vectors, v.Dim}, Offset: []int64{first, 0},
		},
	}
}

// load gives each node an even range of a stored version's rows.
func (a *archive) load(serial int64, order loading) (result loaded, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err = a.use(order.access, &a.reader, protocol.OpenCheckpoints{Path: order.Path, ReadOnly: true}, func(s session) error {
		answer, err := s.serve(protocol.CheckpointRequest{Restore: &protocol.Restore{Path: order.Path}})
		if err != nil {
			return err
		}
		offer := answer.(*protocol.Offer)
		if result.Version, err = labelOf(offer); err != nil {
			return err
		}
		if result.Manifest, result.Bytes = offer.Manifest, offer.Bytes; order.LabelOnly {
			return nil
		}
		v, nodes := result.Version, len(s.service.roster.Nodes)
		first, end := spans.Cut(v.Vectors, s.Index(), nodes), spans.Cut(v.Vectors, s.Index()+1, nodes)
		want := protocol.Want{Tensors: tensorsOf(v, first, end-first)}
		if s.shard, err = a.stock.makeRoom(serial, formOf(v), end-first); err != nil {
			want = protocol.Want{Problem: err.Error()}
		}
		for _, request := range []protocol.CheckpointRequest{{Want: &want}, {Fetch: &protocol.Fetch{To: len(want.Tensors)}}, {Finish: &nothing{}}} {
			if _, err := s.serve(request); err != nil {
				return err
			}
		}
		_, err = s.seal()
		return err
	})
	return result, err
}

func (st *stock) makeRoom(serial int64, f form, rows int64) (*shard, error) {
	err := st.prepare(serial, f)
	h := st.shard(serial)
	if err != nil || h == nil {
		return nil, cmp.Or(err, error(errGone))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, _, err = h.grow(rows)
	return h, err
}

func labelOf(offer *protocol.Offer) (job.IndexVersion, error) {
	var l label
	switch {
	case offer == nil:
		return l.IndexVersion, errors.New("there is no version there")
	case json.Unmarshal(offer.Entries["version"].JSON, &l) != nil || l.Format == 0:
		return l.IndexVersion, fmt.Errorf("%s is a checkpoint, not a version of an index", offer.Name)
	case l.Format != labelVersion:
		return l.IndexVersion, fmt.Errorf("%s has index format %d, and this release of Rankyard reads format %d", offer.Name, l.Format, labelVersion)
	}
	return l.IndexVersion, checkForm(formOf(l.IndexVersion))
}

// close keeps a save from waiting for a node that will never stage it.
func (a *archive) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.saves != nil {
		a.saves.Depart(a.stock.service.roster.Self, "has ended", false)
	}
}
