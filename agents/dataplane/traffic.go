//go:build linux

package dataplane

import (
	"sync/atomic"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// meter counts one kind of traffic: the calls that move a rank's data, and not those that open, poll or close.
type meter struct{ calls, bytes atomic.Int64 }

type meters struct{ collective, call, shuffle, tensor, index, checkpoint meter }

func (m *meter) count(bytes int64) {
	m.calls.Add(1)
	m.bytes.Add(bytes)
}

// countFragment is for a piece of a call that a local rank makes, or of the reply to one.
func (m *meter) countFragment(f protocol.Fragment) {
	if f.Purpose == protocol.Call && f.Last() {
		m.calls.Add(1)
	}
	m.bytes.Add(int64(len(f.Data)))
}

func bytesOf(tensors []protocol.StateTensor) (total int64) {
	for _, tensor := range tensors {
		bytes := tensor.ItemBytes
		for _, length := range tensor.Shape {
			bytes *= length
		}
		total += bytes
	}
	return total
}

// Traffic returns the totals so far, of the kinds that have had any. It may be called after Close.
func (p *Plane) Traffic() map[job.TrafficKind]job.Traffic {
	traffic, all := map[job.TrafficKind]job.Traffic{}, &p.traffic
	for kind, m := range map[job.TrafficKind]*meter{
		job.TrafficCollective: &all.collective, job.TrafficCall: &all.call, job.TrafficShuffle: &all.shuffle,
		job.TrafficTensor: &all.tensor, job.TrafficIndex: &all.index, job.TrafficCheckpoint: &all.checkpoint,
	} {
		if calls := m.calls.Load(); calls > 0 {
			traffic[kind] = job.Traffic{Calls: calls, Bytes: m.bytes.Load()}
		}
	}
	return traffic
}
