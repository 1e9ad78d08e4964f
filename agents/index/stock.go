//go:build linux

package index

import (
	"math"

	"github.com/rankyard/rankyard/internal/wake"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// stock is what one node has of one index.
type stock struct {
	service *Service
	name    string
	archive *archive

	wake.Guard // of the rest
	shards     map[int64]*shard
	retired    int64 // the serials before it
	served     int64 // the serial of the last switch
	serving    *protocol.IndexVersion
	ready      *protocol.IndexVersion
	trouble    *protocol.Error // why no build will be published any more
	lost       bool            // and no news of one will come
}

// newStock wants the service's mu held.
func newStock(s *Service, name string) *stock {
	st := &stock{service: s, name: name, shards: map[int64]*shard{}, trouble: s.loss, lost: s.loss != nil}
	st.archive = &archive{stock: st}
	return st
}

// prepare gives a serial an empty shard.
func (st *stock) prepare(serial int64, f form) error {
	fresh, err := newShard(f)
	if err != nil {
		return err
	}
	needless := fresh
	st.Change(func() {
		if serial >= st.retired {
			needless, st.shards[serial] = st.shards[serial], fresh
		}
	})
	needless.free()
	return nil
}

func (st *stock) shard(serial int64) *shard {
	st.Lock()
	defer st.Unlock()
	return st.shards[serial]
}

func (st *stock) serve(serial int64, version *protocol.IndexVersion) {
	st.Change(func() {
		if serial > st.served {
			st.served, st.serving = serial, version
		}
	})
}

func (st *stock) current() *protocol.IndexVersion {
	st.Lock()
	defer st.Unlock()
	return st.serving
}

func (st *stock) isReady(serial int64) bool {
	st.Lock()
	defer st.Unlock()
	return st.ready != nil && st.ready.Serial == serial
}

func (st *stock) retire(before int64) {
	st.Change(func() { st.retired = max(st.retired, before) })
	st.drop(func(serial int64) bool { return serial < before })
}

func (st *stock) drop(chosen func(serial int64) bool) {
	var needless []*shard
	st.Change(func() {
		for serial, h := range st.shards {
			if chosen(serial) {
				needless = append(needless, h)
				delete(st.shards, serial)
			}
		}
	})
	for _, h := range needless {
		h.free()
	}
}

func (st *stock) close() {
	st.archive.close()
	st.retire(math.MaxInt64)
}
