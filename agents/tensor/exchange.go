//go:build linux

package tensor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// An exchange of rows is a request, the values in bulk, and a reply. All three always take
// place, also when the owner refuses or the rank hangs up, so that neither end is left waiting.

// servedAtOnce is how many of other nodes' requests a node works on, with two segments each.
const servedAtOnce = 8

// rowsHeader starts a request. Any ids follow it.
type rowsHeader struct {
	Kind         byte
	Purpose      purpose
	First, Count int64
	Sequence     uint64
}

// exchange has another node carry out a motion.
func (s *Service) exchange(node int, m motion, data []byte) error {
	header := rowsHeader{kindRows, m.purpose, m.first, m.count, s.nextSequence()}
	request, _ := binary.Append(nil, binary.LittleEndian, header) // it has a fixed size
	s.mesh.Notify(node, mesh.Tensors, append(request, viewAs[byte](m.ids)...))
	var err error
	var landings []*mesh.Landing
	for from, to := range m.segments() {
		if segment := data[from*m.Unit : to*m.Unit]; m.Action == protocol.ReadRows {
			landings = append(landings, s.expect(node, header.Sequence, from*m.Unit, segment)...)
		} else if err == nil {
			err = s.send(node, header.Sequence, from*m.Unit, segment)
		}
	}
	if err = cmp.Or(err, s.await(landings)); err != nil {
		return err
	}
	_, err = awaitReply[any](s, node, header.Sequence)
	return err
}

// send and expect divide only a row that is too large for one message. Its offset tags each.
func (s *Service) send(node int, sequence uint64, offset int64, data []byte) error {
	for from, to := range spans(int64(len(data)), mesh.MaxPayload) {
		if err := s.mesh.Send(s.ctx, node, tagOf(sequence, offset+from), data[from:to]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) expect(node int, sequence uint64, offset int64, into []byte) (landings []*mesh.Landing) {
	for from, to := range spans(int64(len(into)), mesh.MaxPayload) {
		landings = append(landings, s.mesh.Expect(node, tagOf(sequence, offset+from), into[from:to]))
	}
	return landings
}

func (s *Service) await(landings []*mesh.Landing) (err error) {
	for _, landing := range landings {
		err = cmp.Or(err, landing.Wait(s.ctx))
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

func (s *Service) serveRows(node int, request []byte) {
	var header rowsHeader
	size, err := binary.Decode(request, binary.LittleEndian, &header)
	if err != nil || header.Purpose.Unit <= 0 {
		return
	}
	e := serving{Service: s, motion: motion{header.Purpose, selection{first: header.First, count: header.Count}}, node: node, sequence: header.Sequence}
	if ids := request[size:]; len(ids) > 0 {
		e.selection = listed(viewAs[int64](slices.Clone(ids))) // a copy is aligned
	}
	e.buffers = <-s.buffers
	if e.Action == protocol.ReadRows {
		err = e.giveRows()
	} else {
		err = e.takeRows()
	}
	if e.Unit > segmentBytes {
		*e.buffers = [2][]byte{}
	}
	s.buffers <- e.buffers
	s.reply(node, header.Sequence, nil, err)
}

func (e serving) carryOut(from, to int64, data []byte) error {
	t, err := e.table(e.Tensor)
	if err != nil {
		return err
	}
	return t.shard.carryOut(e.slice(from, to), values{data: data})
}

// giveRows gathers a segment while the one before is on its way.
func (e serving) giveRows() error {
	var sending [2]sync.WaitGroup
	var refused error
	var unsent [2]error
	lane := 0
	for from, to := range e.segments() {
		sending[lane].Wait()
		segment, failure := sized(&e.buffers[lane], (to-from)*e.Unit), &unsent[lane]
		refused = cmp.Or(refused, e.carryOut(from, to, segment))
		sending[lane].Go(func() { *failure = cmp.Or(*failure, e.send(e.node, e.sequence, from*e.Unit, segment)) })
		lane = 1 - lane
	}
	sending[0].Wait()
	sending[1].Wait()
	return errors.Join(refused, unsent[0], unsent[1])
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
