//go:build linux

package tensor

import (
	"cmp"

	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// An exchange of rows is a request, the values in bulk, and a reply. All three always take
// place, also when the owner refuses or the rank hangs up, so that neither end is left waiting.

// servedAtOnce is how many of other nodes' reads, and writes, a node works on, with two segments each.
const servedAtOnce = 6

func newBuffers() chan *[2][]byte {
	buffers := make(chan *[2][]byte, servedAtOnce)
	for range servedAtOnce {
		buffers <- new([2][]byte)
	}
	return buffers
}

// rowsOrder has any ids beside it.
type rowsOrder struct {
	Purpose      purpose
	First, Count int64
}

// exchange has another node carry out a motion.
func (s *Service) exchange(node int, m motion, data []byte) error {
	sequence := s.office.Send(node, order{Rows: &rowsOrder{m.purpose, m.first, m.count}}, memory.As[byte](m.ids))
	var err error
	var landings []*mesh.Landing
	for from, to := range m.segments() {
		if segment := data[from*m.Unit : to*m.Unit]; m.Action == protocol.ReadRows {
			landings = append(landings, s.expect(node, sequence, from*m.Unit, segment)...)
		} else if err == nil {
			err = s.send(node, sequence, from*m.Unit, segment)
		}
	}
	if err = cmp.Or(err, s.await(landings)); err != nil {
		return err
	}
	_, err = errand.Await[any](s.office, node, sequence)
	return err
}

// send and expect divide only a row that is too large for one message. Its offset tags each.
func (s *Service) send(node int, sequence uint64, offset int64, data []byte) error {
	for from, to := range spans.Of(int64(len(data)), mesh.MaxPayload) {
		if err := s.mesh.Send(s.office.Context(), node, s.office.Tag(sequence, uint64(offset+from)), data[from:to]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) expect(node int, sequence uint64, offset int64, into []byte) (landings []*mesh.Landing) {
	for from, to := range spans.Of(int64(len(into)), mesh.MaxPayload) {
		landings = append(landings, s.mesh.Expect(node, s.office.Tag(sequence, uint64(offset+from)), into[from:to]))
	}
	return landings
}

func (s *Service) await(landings []*mesh.Landing) (err error) {
	for _, landing := range landings {
		err = cmp.Or(err, landing.Wait(s.office.Context()))
	}
	return err
}

// serving is the owner's end of an exchange.
type serving struct {
	*Service
	motion
	node     int
	sequence uint64
	buffers  *[2][]byte
}

func (s *Service) serveRows(request errand.Errand[order]) (err error) {
	o := request.Order.Rows
	e := serving{Service: s, motion: motion{o.Purpose, selection{first: o.First, count: o.Count}}, node: request.From, sequence: request.Sequence}
	if len(request.Data) > 0 {
		e.selection = listed(memory.As[int64](request.Data))
	}
	pool, serve := s.writeBuffers, serving.takeRows
	if e.Action == protocol.ReadRows {
		pool, serve = s.readBuffers, serving.giveRows
	}
	e.buffers = <-pool
	err = serve(e)
	if e.Unit > segmentBytes {
		*e.buffers = [2][]byte{}
	}
	pool <- e.buffers
	return err
}

func (e serving) carryOut(from, to int64, data []byte) error {
	t, err := e.table(e.Tensor)
	if err != nil {
		return err
	}
	return t.shard.carryOut(e.slice(from, to), values{data: data})
}

// giveRows has two segments under way.
func (e serving) giveRows() error {
	return inLanes(len(e.buffers), e.count, rowsIn(segmentBytes, e.Unit), func(lane int, from, to int64) error {
		segment := sized(&e.buffers[lane], (to-from)*e.Unit)
		refused := e.carryOut(from, to, segment)
		return cmp.Or(refused, e.send(e.node, e.sequence, from*e.Unit, segment))
	})
}

// takeRows applies the segments in their order, each while the next arrives.
func (e serving) takeRows() (err error) {
	applyLast, lane := func() {}, 0
	for from, to := range e.segments() {
		segment := sized(&e.buffers[lane], (to-from)*e.Unit)
		landings := e.expect(e.node, e.sequence, from*e.Unit, segment)
		applyLast()
		applyLast, lane = func() {
			if err = cmp.Or(err, e.await(landings)); err == nil {
				err = e.carryOut(from, to, segment)
			}
		}, 1-lane
	}
	applyLast()
	return err
}
