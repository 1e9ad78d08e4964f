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

// Lost takes a look at the nodes, and returns those newly silent for longer than timeout.
func (w *Watch) Lost(nodes []node.Node, now time.Time, timeout time.Duration) []node.Node {
	if now.Sub(w.last) > longestGap {
		w.since = now
	}
	w.last = now
	var lost []node.Node
	for _, n := range nodes {
		if n.State != node.Lost && min(now.Sub(n.LastSeenAt), now.Sub(w.since)) > timeout {
			lost = append(lost, n)
		}
	}
	return lost
}
