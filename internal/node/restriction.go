package node

import "time"

// Restriction keeps new attempts off a node, until an operator lifts it.
type Restriction struct {
	Kind   RestrictionKind `json:"kind"`
	Reason string          `json:"reason,omitempty"`
	By     string          `json:"by,omitempty"` // empty for a quarantine
	At     time.Time       `json:"at"`
}

// RestrictionKind says what becomes of the jobs that a restricted node has.
type RestrictionKind string

// The kinds of restriction.
const (
	Cordoned    RestrictionKind = "cordoned"    // they stay
	Draining    RestrictionKind = "draining"    // those that are restartable save and move
	Quarantined RestrictionKind = "quarantined" // they stay; the server has cordoned it
)

// Strike is a failure that the node seems to have caused.
type Strike struct {
	Job     string    `json:"job"`
	Program string    `json:"program,omitempty"` // its owner's and script's names, if the script may be at fault
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}
