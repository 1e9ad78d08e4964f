//go:build linux

package shuffle

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rankyard/rankyard/agents/mesh"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// parcel is a package: whole entries, for the ranks of one node.
type parcel struct {
	entries []byte
	records int64
}

// stream carries one package at a time between two nodes. A label goes ahead of each, and
// the package follows when its receiver has named a buffer; so none arrives too early.
type stream struct {
	*exchange
	node   int
	number uint64
	steps  uint64
	tally  tally
}

// label has a package's size, or 0 at the end, and the sender's tally with that package.
type label struct {
	Bytes int64
	Tally tally
}

// tally sums up all that a stream has carried.
type tally struct {
	Records  int64
	Checksum uint32
}

func (e *exchange) context() uint64 { return xxhash.Sum64String(e.Role + "\x00" + e.Line) }

func (s *stream) nextTag() mesh.Tag {
	s.steps++
	return mesh.Tag{Context: s.context(), Sequence: uint64(s.Round), Step: s.number<<48 | s.steps}
}

func (s *stream) send() error {
	m, to := s.service.mesh, s.crew.nodes[s.node]
	for more := true; more; {
		var p parcel
		select {
		case p, more = <-s.queues[s.node]:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
		s.tally = tally{s.tally.Records + p.records, crc32.Update(s.tally.Checksum, crc32.IEEETable, p.entries)}
		encoded, _ := binary.Append(nil, binary.LittleEndian, label{int64(len(p.entries)), s.tally}) // it has a fixed size
		m.Post(to, s.nextTag(), encoded)
		for piece := range slices.Chunk(p.entries, mesh.MaxPayload) {
			if err := m.Send(s.ctx, to, s.nextTag(), piece); err != nil {
				return err
			}
		}
		s.note(func(progress *job.Shuffle) { progress.SentBytes += int64(len(p.entries)) })
		s.recycle(p.entries)
	}
	return nil
}

func (s *stream) receive() error {
	m, from := s.service.mesh, s.crew.nodes[s.node]
	var entries []byte
	for {
		var announced label
		encoded, err := m.Take(s.ctx, from, s.nextTag())
		if err == nil {
			_, err = binary.Decode(encoded, binary.LittleEndian, &announced)
		}
		if err != nil {
			return err
		}
		entries = slices.Grow(entries[:0], int(announced.Bytes))[:announced.Bytes]
		for piece := range slices.Chunk(entries, mesh.MaxPayload) {
			if err := m.Expect(from, s.nextTag(), piece).Wait(s.ctx); err != nil {
				return err
			}
		}
		if err := s.accept(entries, announced.Tally); err != nil {
			return err
		}
		if len(entries) == 0 {
			s.ended(s.node)
			return nil
		} else if cap(entries) > 2*s.packageBytes { // it has held one large record
			entries = nil
		}
	}
}

func (s *stream) accept(entries []byte, sent tally) error {
	if s.tally.Checksum = crc32.Update(s.tally.Checksum, crc32.IEEETable, entries); s.tally.Checksum == sent.Checksum {
		count, err := s.deliver(entries)
		if s.tally.Records += count; err != nil || s.tally == sent {
			return err
		}
	}
	return protocol.Errorf(protocol.Corrupt, "%s sent %s, and %s received %s", s.nodeName(s.node), sent, s.nodeName(s.crew.self), s.tally)
}

func (t tally) String() string {
	return fmt.Sprintf("%d records with checksum %08x", t.Records, t.Checksum)
}

func (e *exchange) recycle(buffer []byte) {
	if cap(buffer) == e.packageBytes {
		select {
		case e.spare <- buffer[:0]:
		default:
		}
	}
}
