package node

import "slices"

// Intruder is a process that holds a GPU and belongs to no job.
type Intruder struct {
	GPU     string `json:"gpu"` // its index
	PID     int    `json:"pid"`
	Program string `json:"program"`
}

// WithoutIntruded returns the node less the GPUs that only intruders hold, and their slots.
func (n Node) WithoutIntruded() Node {
	if len(n.Intruders) == 0 || len(n.GPUs) == 0 {
		return n
	}
	left := slices.DeleteFunc(slices.Clone(n.GPUs), func(gpu GPU) bool {
		return slices.ContainsFunc(n.Intruders, func(i Intruder) bool { return i.GPU == gpu.Index }) &&
			!slices.ContainsFunc(n.Holds, func(h Hold) bool { return slices.Contains(h.GPUs, gpu.Index) })
	})
	slotsPerGPU := (n.Slots + len(n.GPUs) - 1) / len(n.GPUs)
	if n.Slots = min(n.Slots, len(left)*slotsPerGPU); len(left) > 0 { // with none, it would pass for a node whose slots are cores
		n.GPUs = left
	}
	return n
}
