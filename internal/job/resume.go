package job

import "slices"

// Inherited is what a job takes from the one that it resumes, for its first attempt.
type Inherited struct {
	Nodes map[string][]string `json:"nodes,omitempty"` // by role, in the order of their ranks
	// Bound says that all it has to go on from is in its folder on those nodes, so no others will do.
	Bound bool `json:"bound,omitempty"`
}

// Bequest returns what a job that resumes this one inherits.
func (j Job) Bequest() Inherited {
	for _, attempt := range slices.Backward(j.Attempts) {
		if slices.ContainsFunc(attempt.Placements, func(p Placement) bool { return len(p.Report.Ranks) > 0 }) {
			return Inherited{Nodes: attempt.NodesByRole(), Bound: !attempt.Saves() && (j.Inherited.Nodes == nil || j.Inherited.Bound)}
		}
	}
	return j.Inherited
}

// NodesByRole returns each role's nodes, in the order of their ranks.
func (a Attempt) NodesByRole() map[string][]string {
	nodes := map[string][]string{}
	for _, placement := range a.Placements {
		for _, share := range placement.Shares {
			names := nodes[share.Role]
			names = append(names, make([]string, max(share.NodeRank+1-len(names), 0))...)
			names[share.NodeRank], nodes[share.Role] = placement.Node, names
		}
	}
	return nodes
}
