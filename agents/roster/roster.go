// Package roster says who is where in an attempt, for the data plane.
package roster

import "fmt"

// Roster lists an attempt's ranks and nodes. The data plane knows a rank by its index
// in Ranks: all roles' ranks, in the job file's order.
type Roster struct {
	Ranks []Rank
	Nodes []Node
	Self  int // this node's index
}

// Rank is one user process.
type Rank struct {
	Role string
	Rank int // within the role
	Node int
}

// Node is one runner.
type Node struct {
	Name    string
	Address string // of its mesh
	Vault   string // the address of its checkpoints, which outlasts the attempt
}

// Describe names a rank for people: "train/3 on box2".
func (r Roster) Describe(index int) string {
	rank := r.Ranks[index]
	return fmt.Sprintf("%s/%d on %s", rank.Role, rank.Rank, r.Nodes[rank.Node].Name)
}

// Members returns the indexes of a role's ranks.
func (r Roster) Members(role string) (indexes []int) {
	for index, rank := range r.Ranks {
		if rank.Role == role {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Departure is the end of a rank.
type Departure struct {
	Rank  int
	How   string // completes "rank 1 …"
	Clean bool
}

// Departures has tell called for each rank that has ended or ends, on any node. tell must not block.
type Departures func(tell func(Departure))
