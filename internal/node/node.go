// Package node holds the types that describe a machine with an agent.
package node

import (
	"fmt"
	"regexp"
	"time"
)

// Node is a machine as the server knows it.
type Node struct {
	Name  string
	State State
	Facts
	Load        *Load // nil unless it is ready and has been measured, and for the scheduler
	Holds       []Hold
	Restriction *Restriction
	Strikes     []Strike // since a job last succeeded on it, oldest first
	ConnectedAt time.Time
	LastSeenAt  time.Time
}

// State says whether the server hears a node.
type State string

// A node's states.
const (
	Ready        State = "ready"
	Disconnected State = "disconnected" // keeps its ranks, gets no new ones
	Lost         State = "lost"
)

// Facts is what an agent says about its machine when it connects, and when that changes.
type Facts struct {
	Address   string     `json:"address"`             // where other nodes reach it
	Addresses []string   `json:"addresses,omitempty"` // all that its connections may come from
	Slots     int        `json:"slots"`
	CPUs      int        `json:"cpus"`
	GPUs      []GPU      `json:"gpus,omitempty"`
	Intruders []Intruder `json:"intruders,omitempty"`
	Version   string     `json:"version"`
	DataPlane string     `json:"data_plane,omitempty"` // the protocol of the runners that it starts
	AgentPID  int        `json:"agent_pid"`
}

// GPU is one device, as nvidia-smi lists it.
type GPU struct {
	Index       string `json:"index"`
	UUID        string `json:"uuid"`
	Name        string `json:"name"`
	MemoryBytes int64  `json:"memory_bytes"`
}

// Hold is the part of a node that one attempt has until its processes are gone.
type Hold struct {
	Job   string   `json:"job"`
	Slots int      `json:"slots"`
	GPUs  []string `json:"gpus"`
	Stale bool     `json:"stale"` // the attempt went on without the node
}

// FreeSlots returns the slots that neither an attempt nor an intruder holds.
func (n Node) FreeSlots() int {
	free := n.WithoutIntruded().Slots
	for _, hold := range n.Holds {
		free -= hold.Slots
	}
	return max(free, 0) // an agent may come back with fewer slots than are held
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// CheckName refuses a name that would not do in a path or a comma-separated list.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("a node's name is up to 128 letters, digits, '_', '.' and '-', not %q", name)
	}
	return nil
}
