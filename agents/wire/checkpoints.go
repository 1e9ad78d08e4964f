package wire

// Orders are what users want of a running attempt's checkpoints. They change while its goal stays Run.
type Orders struct {
	Saves  int  `json:"saves,omitempty"`  // how often "save now" has been asked of this attempt
	Stop   bool `json:"stop,omitempty"`   // save and stop, however long that takes
	Cancel bool `json:"cancel,omitempty"` // the same, within the grace period, which starts now
	// Pinned has the ids of all pinned checkpoints, of any job, if this node is a role's first.
	Pinned []string `json:"pinned,omitempty"`
}

// Whereabouts says which nodes have had a path on disks of their own.
type Whereabouts struct {
	Path    string   `json:"path"` // as it was asked
	Keepers []Keeper `json:"keepers"`
}

// Keeper is a node whose agent serves the path's files to whoever has the ticket.
type Keeper struct {
	Node    string `json:"node"`
	Address string `json:"address,omitempty"` // empty if the node is lost
	Ticket  string `json:"ticket,omitempty"`
	// Newest is the id of the newest durable checkpoint at or below the path that the registry has on this node.
	Newest string `json:"newest,omitempty"`
}
