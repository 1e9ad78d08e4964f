package mesh

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"sync"
)

// Post sends a copy of a small message, for Take. Like Notify, it never waits.
func (m *Mesh) Post(to int, tag Tag, payload []byte) { m.post(to, kindPost, tag, payload) }

func (m *Mesh) post(to int, k kind, tag Tag, payload []byte) {
	if to == m.config.Self {
		m.mail.put(address{to, k, tag}, bytes.Clone(payload))
		return
	}
	m.peers[to].out[control].enqueue(newFrame(header{kind: k, tag: tag}, payload))
}

// Take waits for a posted message.
func (m *Mesh) Take(ctx context.Context, from int, tag Tag) ([]byte, error) {
	return m.take(ctx, address{from, kindPost, tag})
}

func (m *Mesh) take(ctx context.Context, at address) ([]byte, error) {
	if at.node != m.config.Self {
		m.peers[at.node].out[control].start()
	}
	defer m.mail.remove(at)
	return await(ctx, m, at.node, m.mail.slot(at))
}

// Forget drops what has arrived for an exchange that was given up, and what is still on its way.
func (m *Mesh) Forget(context, sequence uint64) {
	m.mail.mu.Lock()
	defer m.mail.mu.Unlock()
	m.mail.forgotten.add(exchange{context, sequence})
	maps.DeleteFunc(m.mail.slots, func(at address, _ chan []byte) bool { return at.tag.Context == context && at.tag.Sequence == sequence })
}

// Send returns when the data is in the buffer that the peer named with Expect, or has
// been dropped because the peer gave that up. It copies nothing, and does not touch
// the data after it has returned.
func (m *Mesh) Send(ctx context.Context, to int, tag Tag, data []byte) error {
	if len(data) > MaxPayload { // the peer would hang up on it, again and again
		return fmt.Errorf("%d bytes are too many for one message", len(data))
	}
	if _, err := m.take(ctx, address{to, kindClear, tag}); err != nil {
		return err
	}
	if to == m.config.Self {
		if landing := m.mail.claim(address{to, kindData, tag}, nil); landing != nil {
			landing.release(landing.readFrom(bytes.NewReader(data), len(data)) == nil)
		}
		return nil
	}
	f := &frame{own: header{kind: kindData, length: len(data), tag: tag}.append(nil), borrowed: data, acked: make(chan struct{})}
	out := &m.peers[to].out[bulk]
	out.enqueue(f)
	_, err := await(ctx, m, to, f.acked)
	if err != nil {
		out.withdraw(f)
	}
	return err
}

// Landing is a buffer that awaits bulk data.
type Landing struct {
	mesh    *Mesh
	at      address
	into    []byte
	err     error
	done    chan struct{}
	filling sync.Mutex // held by whoever writes into the buffer
	source  io.Closer  // what that is reading from; guarded by the mailbox's mu
}

// Expect names the buffer for what a peer will Send. Wait must follow.
func (m *Mesh) Expect(from int, tag Tag, into []byte) *Landing {
	l := &Landing{mesh: m, at: address{from, kindData, tag}, into: into, done: make(chan struct{})}
	m.mail.mu.Lock()
	m.mail.landings[l.at] = l
	m.mail.mu.Unlock()
	m.post(from, kindClear, tag, nil)
	return l
}

// Wait returns when the buffer is full. Also after an error, nothing more is written to it.
func (l *Landing) Wait(ctx context.Context) error {
	_, err := await(ctx, l.mesh, l.at.node, l.done)
	if err == nil {
		return l.err
	}
	mail := &l.mesh.mail
	mail.mu.Lock()
	delete(mail.landings, l.at)
	if l.source != nil {
		_ = l.source.Close() // the only way out of a read; the sender goes on where it was
	}
	mail.mu.Unlock()
	l.filling.Lock()
	defer l.filling.Unlock()
	return err
}

func (l *Landing) readFrom(in io.Reader, length int) (err error) {
	if length != len(l.into) {
		l.err = fmt.Errorf("%d bytes were sent where %d were expected", length, len(l.into))
		_, err = io.CopyN(io.Discard, in, int64(length))
		return err
	}
	_, err = io.ReadFull(in, l.into)
	return err
}

// release undoes claim. An incomplete buffer awaits the data's next sending.
func (l *Landing) release(complete bool) {
	mail := &l.mesh.mail
	mail.mu.Lock()
	if l.source = nil; complete {
		delete(mail.landings, l.at)
		close(l.done)
	}
	mail.mu.Unlock()
	l.filling.Unlock()
}

type address struct {
	node int
	kind kind
	tag  Tag
}

// mailbox brings messages and those who wait for them together, whichever comes first.
type mailbox struct {
	mu        sync.Mutex // guards the rest
	slots     map[address]chan []byte
	landings  map[address]*Landing
	forgotten forgotten
}

func newMailbox() mailbox {
	return mailbox{slots: map[address]chan []byte{}, landings: map[address]*Landing{}}
}

func (b *mailbox) slot(at address) chan []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open(at)
}

// open wants mu held.
func (b *mailbox) open(at address) chan []byte {
	slot := b.slots[at]
	if slot == nil {
		slot = make(chan []byte, 1)
		b.slots[at] = slot
	}
	return slot
}

func (b *mailbox) put(at address, payload []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.forgotten.has(exchange{at.tag.Context, at.tag.Sequence}) {
		return
	}
	select {
	case b.open(at) <- payload:
	default: // a tag is used once
	}
}

func (b *mailbox) remove(at address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.slots, at)
}

// claim returns a landing for the caller alone to fill, or nil.
func (b *mailbox) claim(at address, source io.Closer) *Landing {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.landings[at]
	if l == nil || !l.filling.TryLock() {
		return nil
	}
	l.source = source
	return l
}
