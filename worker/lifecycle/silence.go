package lifecycle

import (
	"time"

	"github.com/rankyard/rankyard/internal/node"
)

// A longer gap between two looks means that the leader or Postgres was away.
const longestGap = 3 * time.Second

// Watch measures nodes' silence, counting only time in which they could have been heard.
// The zero value has not been watching.
type Watch struct{ since, last time.Time }

// Hearing is what the server knows of its nodes at one moment.
type Hearing struct {
	now, since time.Time
	timeout    time.Duration
	nodes      map[string]node.Node
}

// Look takes a look at the nodes. One that is silent for longer than timeout is lost.
func (w *Watch) Look(nodes []node.Node, now time.Time, timeout time.Duration) Hearing {
	if now.Sub(w.last) > longestGap {
		w.since = now
	}
	w.last = now
	h := Hearing{now: now, since: w.since, timeout: timeout, nodes: make(map[string]node.Node, len(nodes))}
	for _, n := range nodes {
		h.nodes[n.Name] = n
	}
	return h
}

func (h Hearing) silence(name string) time.Duration {
	return min(h.now.Sub(h.nodes[name].LastSeenAt), h.now.Sub(h.since))
}

// Lost reports whether a node is to be given up, or has been.
func (h Hearing) Lost(name string) bool {
	return h.nodes[name].State == node.Lost || h.silence(name) > h.timeout
}

// hears reports whether what a node has said last is current.
func (h Hearing) hears(name string) bool {
	n := h.nodes[name]
	return n.State == node.Ready && h.now.Sub(n.LastSeenAt) < longestGap
}
