package job

import (
	"cmp"
	"fmt"
	"regexp"
	"time"
)

// Report is everything that a node has to say about its part of an attempt.
// Each one replaces those before it, so sending one twice does no harm.
type Report struct {
	Sequence    int64          `json:"sequence"`
	Stage       Stage          `json:"stage,omitempty"`
	StorePorts  map[string]int `json:"store_ports,omitempty"`  // by role, from the role's first node
	MeshAddress string         `json:"mesh_address,omitempty"` // where other nodes' runners reach this one
	DataPlane   string         `json:"data_plane,omitempty"`   // the runner's protocol, which may be older than its agent's
	Ranks       []Rank         `json:"ranks,omitempty"`        // those that were started
	Failure     *Failure       `json:"failure,omitempty"`      // one that is no rank's exit

	VaultAddress string   `json:"vault_address,omitempty"` // where the job's other runners reach this one's checkpoints
	SavingRoles  []string `json:"saving_roles,omitempty"`  // those whose ranks here have opened Checkpoints that can save
	Halted       bool     `json:"halted,omitempty"`        // its ranks have saved in order to stop, and were told to exit
	Yielded      bool     `json:"yielded,omitempty"`       // the same, in order to make way and go on later

	PulseAddress string             `json:"pulse_address,omitempty"` // where the job's other runners ask whether this one lives
	Unreached    map[string]string  `json:"unreached,omitempty"`     // the nodes that failed its check, with the reasons
	Peers        map[string]Silence `json:"peers,omitempty"`         // the nodes that it watches
	ClockAhead   time.Duration      `json:"clock_ahead,omitempty"`   // of that of the attempt's first node

	Traffic map[TrafficKind]Traffic `json:"traffic,omitempty"`

	Progress *Progress `json:"progress,omitempty"`  // once its ranks have started
	Stacks   []Stack   `json:"stacks,omitempty"`    // during a stall, or after a hang
	StacksOf int       `json:"stacks_of,omitempty"` // the number of that stall, or AtSymptom
}

// AtSymptom marks the stacks of the ranks that were left when one had lost its peer.
const AtSymptom = -1

// Silence is for how long a runner has not heard another. It is zero until that is long enough to matter.
type Silence struct {
	For  time.Duration `json:"for,omitempty"`
	Dead bool          `json:"dead,omitempty"` // its machine answers, and says that it is gone
}

// Heard reports whether nothing is amiss.
func (s Silence) Heard() bool { return s == Silence{} }

// Stage is how far a node has got with its part of an attempt.
type Stage string

// The stages, in order. A failure may skip to StageEnded.
const (
	StagePending  Stage = ""
	StagePrepared Stage = "prepared"
	StageStarted  Stage = "started"
	StageFlushing Stage = "flushing" // no process is left, but saves are on their way to storage
	StageEnded    Stage = "ended"
)

// Vacated reports whether no process is left, so that the next attempt can start.
func (s Stage) Vacated() bool { return s == StageFlushing || s == StageEnded }

// Rank is one process that was started.
type Rank struct {
	Role string `json:"role"`
	Rank int    `json:"rank"`
	PID  int    `json:"pid"`
	Exit *Exit  `json:"exit,omitempty"`
}

// Exit is how a rank ended.
type Exit struct {
	Code      int       `json:"code"` // minus the signal's number, if one ended it
	Signal    string    `json:"signal,omitempty"`
	Stopped   bool      `json:"stopped,omitempty"` // it had been told to stop
	At        time.Time `json:"at"`
	Exception string    `json:"exception,omitempty"` // such as "ValueError: …"
	RaisedAt  time.Time `json:"raised_at,omitzero"`
	Traceback string    `json:"traceback,omitempty"` // or else the end of standard error
	Output    string    `json:"output,omitempty"`    // the end of standard output
	// OutOfMemory says that the kernel killed it, or a worker of its, for lack of memory.
	OutOfMemory bool `json:"out_of_memory,omitempty"`
	// Bookmark is the same for two runs whose output had got equally far. It is empty if there was none.
	Bookmark string `json:"bookmark,omitempty"`
}

// Succeeded reports whether the rank finished its work of its own accord.
func (e *Exit) Succeeded() bool { return e != nil && e.Code == 0 && !e.Stopped }

// Failed reports whether the rank ended badly of its own accord.
func (e *Exit) Failed() bool { return e != nil && e.Code != 0 && !e.Stopped }

// It must be Gloo, NCCL, PyTorch's store or our SDK that says so; a download can be reset by its peer too.
var (
	fromCollectives = regexp.MustCompile(`(?i)gloo|nccl|c10d|torch\.distributed|rankyard\.PeerLost`)
	peerWentAway    = regexp.MustCompile(`(?i)connection (closed|reset) by peer|broken pipe|remote process exited|` +
		`ncclRemoteError|DistNetworkError|gloo::IoException|connection was likely closed|connectFullMesh failed|PeerLost|` +
		`timed out waiting|collective operation timeout`)
)

// LostPeer reports whether the rank failed only because another had gone, or never came.
func (e *Exit) LostPeer() bool {
	complaint := cmp.Or(e.Exception, e.Traceback)
	return !e.OutOfMemory && fromCollectives.MatchString(complaint) && peerWentAway.MatchString(complaint)
}

// Failure is the first thing that went wrong in an attempt.
type Failure struct {
	Kind      FailureKind `json:"kind"`
	Role      string      `json:"role,omitempty"`
	Rank      *int        `json:"rank,omitempty"`
	Node      string      `json:"node"`
	Message   string      `json:"message"`
	Traceback string      `json:"traceback,omitempty"`
	Output    string      `json:"output,omitempty"` // the rank's last lines
	Stacks    []Stack     `json:"stacks,omitempty"` // every rank's, after a hang
	At        time.Time   `json:"at"`
	Symptom   bool        `json:"symptom,omitempty"` // the rank has only lost its peer
	For       string      `json:"for,omitempty"`     // the job that waits for an interruption, if any
}

// FailureKind sorts failures by cause.
type FailureKind string

// The kinds of failure.
const (
	FailureExit        FailureKind = "exit"
	FailureSignal      FailureKind = "signal"
	FailureOOM         FailureKind = "oom"
	FailureHang        FailureKind = "hang"
	FailureUnreachable FailureKind = "unreachable" // its nodes could not all reach each other
	FailureNodeLost    FailureKind = "node_lost"
	FailureRunnerLost  FailureKind = "runner_lost"
	FailureStart       FailureKind = "start"
	FailureSetup       FailureKind = "setup"
	FailureStore       FailureKind = "store"
	FailureCheckpoint  FailureKind = "checkpoint" // a save did not become durable

	// Nobody is at fault for these, and they have no node.
	FailurePreempted FailureKind = "preempted"
	FailureResized   FailureKind = "resized"
	FailureDrained   FailureKind = "drained"
)

// FailureKinds lists them all.
var FailureKinds = []FailureKind{
	FailureExit, FailureSignal, FailureOOM, FailureHang, FailureUnreachable, FailureNodeLost, FailureRunnerLost,
	FailureStart, FailureSetup, FailureStore, FailureCheckpoint, FailurePreempted, FailureResized, FailureDrained,
}

// Interrupts reports whether it is the scheduler that ends an attempt in this way.
func (k FailureKind) Interrupts() bool {
	return k == FailurePreempted || k == FailureResized || k == FailureDrained
}

// NewFailure returns a failure that is no one rank's. The server fills in the node.
func NewFailure(kind FailureKind, message string) *Failure {
	return &Failure{Kind: kind, Message: message, At: time.Now()}
}

// String says who failed and how.
func (f *Failure) String() string {
	if f.Rank != nil {
		return fmt.Sprintf("rank %s/%d on %s: %s", f.Role, *f.Rank, f.Node, f.Message)
	}
	if f.Node == "" {
		return f.Message
	}
	return fmt.Sprintf("node %s: %s", f.Node, f.Message)
}

// LogLine is one line of a rank's output.
type LogLine struct {
	Role    string    `json:"role"`
	Rank    int       `json:"rank"`
	Stream  Stream    `json:"stream"`
	At      time.Time `json:"at"`
	Text    string    `json:"text"`              // valid UTF-8 without NUL
	Partial bool      `json:"partial,omitempty"` // the stream's next line replaces it
}

// Stream is where a line of a log came from.
type Stream string

// The streams of a log.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
	Notice Stream = "rankyard"
)
