package job

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// Job is a submitted spec and what has become of it.
type Job struct {
	ID          string
	Owner       string
	Spec        Spec
	ResumedFrom string
	ResumedBy   string // the newest
	Origin      string // the first of its line of resumed jobs, or itself; it names their folder and default checkpoints
	Inherited   Inherited
	State       State
	Reason      string // why it waits or ended
	CancelledBy string // who asked for it to be cancelled, if anyone
	StoppedBy   string // who asked for it to save and stop, if anyone
	Version     int64  // raised by every change, for compare-and-set
	CreatedAt   time.Time
	StartedAt   *time.Time
	EndedAt     *time.Time
	Attempts    []Attempt // oldest first
}

// NewID returns a random job id: short enough to type, with 50 bits against collisions.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

// Latest returns the newest attempt, or nil before the first.
func (j Job) Latest() *Attempt {
	if len(j.Attempts) == 0 {
		return nil
	}
	return &j.Attempts[len(j.Attempts)-1]
}

// State is where a job stands. It is running from the moment all its ranks have started.
type State string

// A job's states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Stopped   State = "stopped"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Queued && s != Running }

// Attempt is one run of all of a job's ranks.
type Attempt struct {
	Number     int
	Phase      Phase
	Worlds     map[string]World // by role
	Placements []Placement
	Failure    *Failure
	// Interruption is why the scheduler has asked it to save and make way. It becomes the Failure.
	Interruption *Failure
	History      History
	Alerts       Alerts
	StopOrdered  bool // the job was asked to stop before this attempt had failed
	StartedAt    time.Time
	EndedAt      *time.Time
}

// SavingRoles returns the roles that have opened Checkpoints that can save.
func (a Attempt) SavingRoles() []string {
	var roles []string
	for _, placement := range a.Placements {
		roles = append(roles, placement.Report.SavingRoles...)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// Unheard returns the nodes that the server has lost, and the attempt has not.
func (a Attempt) Unheard() (nodes []string) {
	for _, p := range a.Placements {
		if p.Unheard && p.Loss == nil {
			nodes = append(nodes, p.Node)
		}
	}
	return nodes
}

// Yielded reports whether ranks have saved in order to make way.
func (a Attempt) Yielded() bool {
	return slices.ContainsFunc(a.Placements, func(p Placement) bool { return p.Report.Yielded })
}

// Saves reports whether this attempt or an earlier one has opened Checkpoints that can save.
func (a Attempt) Saves() bool {
	return a.History.Saves || len(a.SavingRoles()) > 0
}

// Failed reports whether the attempt has a failure that is no mere interruption.
func (a Attempt) Failed() bool {
	return a.Failure != nil && !a.Failure.Kind.Interrupts()
}

// MadeWayForGood reports whether the attempt was interrupted, and has left nothing in its runners' memory that storage lacks.
func (a Attempt) MadeWayForGood() bool {
	return a.Phase == PhaseEnded && a.Failure != nil && a.Failure.Kind.Interrupts() && (a.Yielded() || !a.Saves())
}

// Phase is what the server wants of an attempt's runners.
type Phase string

// An attempt's phases, in order. A failure or cancellation may skip PhaseRunning.
const (
	PhasePreparing Phase = "preparing"
	PhaseRunning   Phase = "running"
	PhaseStopping  Phase = "stopping"
	PhaseEnded     Phase = "ended"
)

// World is what all ranks of one role have in common in one attempt.
type World struct {
	Size       int    `json:"size"`
	Nodes      int    `json:"nodes"`
	MasterAddr string `json:"master_addr"`
	MasterPort int    `json:"master_port"` // 0 until the first node has prepared
}

// Placement is an attempt's part on one node.
type Placement struct {
	Node       string
	Slots      int
	Shares     []Share
	Report     Report
	Loss       *Failure // set if the node fell silent; what it says later no longer counts
	LogsStored bool
	Away       bool // its agent is not connected now
	Unheard    bool // by the server, so the report is old
}

// Share is a role's ranks on one node.
type Share struct {
	Role      string     `json:"role"`
	NodeRank  int        `json:"node_rank"`
	FirstRank int        `json:"first_rank"`
	Ranks     int        `json:"ranks"`
	Workers   int        `json:"workers,omitempty"` // that a launcher, the only rank, has room for
	GPUs      [][]string `json:"gpus,omitempty"`    // by local rank; empty if the ranks have none
}

// GPUsOf returns the node's indexes of one rank's GPUs.
func (s Share) GPUsOf(localRank int) []string {
	if len(s.GPUs) == 0 {
		return nil
	}
	return s.GPUs[localRank]
}

// GPUs lists the GPUs of all ranks in the shares. One that ranks share appears once for each.
func GPUs(shares ...Share) []string {
	var all []string
	for _, share := range shares {
		all = append(all, slices.Concat(share.GPUs...)...)
	}
	return all
}
