//go:build linux

package checkpoint

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// folder is this node's part in one role's saves to one place, through all attempts.
type folder struct {
	vault *Vault
	key   string // the same on all nodes

	wake.Guard // of the rest, and of what saves mark as guarded
	desk       *desk
	session    session
	lead       *lead // if this node leads the session
	saves      [protocol.CheckpointSlots]*save
	buffers    [protocol.CheckpointSlots]map[int]*buffer // by local rank, or mirrorBuffer
	cramped    bool                                      // it has said that memory is short
}

// mirrorBuffer stands for a local rank, for the buffer that has another node's pieces.
const mirrorBuffer = -1

// session is one lead's time in charge.
type session struct {
	Epoch int64       `json:"epoch"`
	Lead  stored.Peer `json:"lead"`
}

// holding is what a node has of a save.
type holding struct {
	header
	Mirrors bool `json:"mirrors"` // it has the pieces that only the node before it had
	Durable bool `json:"durable"`
}

func (f *folder) leading() *lead {
	f.Lock()
	defer f.Unlock()
	return f.lead
}

func (f *folder) currentDesk() *desk {
	f.Lock()
	defer f.Unlock()
	return f.desk
}

// join makes the node follow a new lead, and tells it what there is to adopt.
func (f *folder) join(_ context.Context, next session) (held []holding, err error) {
	err = f.follow(next)
	f.Lock()
	defer f.Unlock()
	for _, s := range f.saves {
		if s != nil {
			held = append(held, holding{s.header, s.mirrors, s.durable})
		}
	}
	return held, err
}

func (f *folder) follow(next session) (err error) {
	f.Change(func() {
		if next.Epoch < f.session.Epoch {
			err = fmt.Errorf("a later attempt has taken over the folder, so this one %w", stored.ErrReplaced)
		} else if f.session = next; f.lead != nil && f.lead.claim.Epoch != next.Epoch {
			f.lead.depose()
			f.lead = nil
		}
	})
	return err
}

// find wants the lock held.
func (f *folder) find(id stored.ID) *save {
	if at := slices.IndexFunc(f.saves[:], func(s *save) bool { return s != nil && s.ID == id }); at >= 0 {
		return f.saves[at]
	}
	return nil
}

func (f *folder) held(id stored.ID) *save {
	f.Lock()
	defer f.Unlock()
	return f.find(id)
}

// makeRoom gives a save its slot, and returns when nobody reads what was there.
func (f *folder) makeRoom(d *desk, h header) *save {
	s := &save{header: h, desk: d, parts: map[int]*part{}}
	var old *save
	f.Change(func() { old, f.saves[h.Slot] = f.saves[h.Slot], s })
	if old != nil {
		old.evict()
	}
	f.Lock()
	defer f.Unlock()
	for local, b := range f.buffers[h.Slot] {
		if local >= len(d.ranks) { // from an attempt with more ranks here
			_ = b.close()
			delete(f.buffers[h.Slot], local)
		}
	}
	return s
}

// reserve returns a buffer, and whether it has the size.
func (f *folder) reserve(slot, local int, size int64) (*buffer, bool, error) {
	f.Lock()
	if f.buffers[slot] == nil {
		f.buffers[slot] = map[int]*buffer{}
	}
	b, d := f.buffers[slot][local], f.desk
	if b == nil {
		var err error
		if b, err = newBuffer(); err != nil {
			f.Unlock()
			return nil, false, err
		}
		f.buffers[slot][local] = b
	}
	all := f.allBuffers()
	f.Unlock()
	room, grown := b.grow(size, all, d.settings.Load().MemoryBytes)
	if !grown && f.firstShortage() {
		what, consequence := "a rank's", "saves that do not fit stream to storage while the ranks wait, and saves to memory only are skipped"
		if local == mirrorBuffer {
			what, consequence = "another node's", "until a save is in storage, it would be lost with that node"
		}
		d.notice("%s has memory for %s, not for a copy of %s state of %s: %s",
			f.vault.config.Self.Node, humanize.IBytes(uint64(room)), what, humanize.IBytes(uint64(size)), consequence)
	}
	return b, grown, nil
}

func (f *folder) firstShortage() (first bool) {
	f.Change(func() { first, f.cramped = !f.cramped, true })
	return first
}

// allBuffers wants the lock held.
func (f *folder) allBuffers() (all []*buffer) {
	for _, ofSlot := range f.buffers {
		for _, b := range ofSlot {
			all = append(all, b)
		}
	}
	return all
}

func (f *folder) free() {
	f.Lock()
	saves, buffers := f.saves, f.allBuffers()
	clear(f.saves[:])
	clear(f.buffers[:])
	f.Unlock()
	for _, s := range saves {
		if s != nil {
			s.evict()
		}
	}
	for _, b := range buffers {
		_ = b.close()
	}
}

func (f *folder) environment() storage.Environment {
	return storage.Environment{Variables: f.currentDesk().settings.Load().Variables, NodeStorage: f.vault.config.NodeStorage}
}
