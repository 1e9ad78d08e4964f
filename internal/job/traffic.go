package job

// Traffic is what a node's runner has moved for its ranks in one attempt.
type Traffic struct {
	Calls int64 `json:"calls"`
	Bytes int64 `json:"bytes"` // that the calls have handed over or got back
}

// TrafficKind is a part of the data plane.
type TrafficKind string

// The kinds of traffic.
const (
	TrafficCollective TrafficKind = "collective"
	TrafficCall       TrafficKind = "call"
	TrafficShuffle    TrafficKind = "shuffle"
	TrafficTensor     TrafficKind = "tensor"
	TrafficIndex      TrafficKind = "index"
	TrafficCheckpoint TrafficKind = "checkpoint"
)

// TrafficKinds lists them all.
var TrafficKinds = []TrafficKind{TrafficCollective, TrafficCall, TrafficShuffle, TrafficTensor, TrafficIndex, TrafficCheckpoint}
