// Package rank is Rankyard's Go SDK: collectives, remote calls, shuffles, tensors, checkpoints and metrics
// for a job's ranks. It offers what the Python SDK does, and roles in the two languages can
// share groups. The work is done by the rank's runner; this package only frames requests
// and shares buffers with it. Everything in it may be used from many goroutines.
//
// A context's deadline is a call's time-out, which is otherwise 30 minutes. The runner
// enforces it, so that the error can say who is missing.
package rank

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Session is a process's link to its runner. One is enough for a process.
type Session struct {
	pool            *pool
	welcome         protocol.Welcome
	group, everyone *Group
	lines           lines
	regions         regions
	metrics         metrics
	shuffles        shuffles
	tensors         line     // of the collective calls on them
	handlers        sync.Map // of Handler, by name

	mu      sync.Mutex // guards channel
	channel *channel   // from Join to Shutdown
}

// Connect finds the runner that started this process.
func Connect(ctx context.Context) (*Session, error) {
	address := os.Getenv(protocol.AddressVariable)
	if address == "" {
		return nil, fmt.Errorf("%s is not set; start this program with rankyard run", protocol.AddressVariable)
	}
	return Dial(ctx, address, os.Getenv(protocol.KeyVariable))
}

// Dial is Connect with the values of RANKYARD_RUNNER and RANKYARD_RANK_KEY given.
func Dial(ctx context.Context, address, key string) (*Session, error) {
	s := &Session{pool: &pool{address: address, key: key, open: map[*connection]bool{}}}
	c, err := s.pool.borrow(ctx)
	if err != nil {
		return nil, err
	}
	s.welcome = c.welcome
	s.pool.giveBack(c)
	var own, all []int
	for _, role := range s.welcome.Roles {
		if all = append(all, indexesOf(role)...); role.Name == s.Role() {
			own = indexesOf(role)
		}
	}
	s.group, s.everyone = s.newGroup(nil, s.Role(), own), s.newGroup(nil, "all roles", all)
	s.shuffles.line = line{group: s.newGroup(nil, "shuffles", nil)}
	s.tensors = line{group: s.newGroup(nil, "tensors", nil)}
	return s, nil
}

// Close hands over what has been logged, and gives up the calls that are under way.
// Shared slices stay until they are freed.
func (s *Session) Close() error {
	err := s.metrics.flush(s.pool)
	s.pool.close()
	return err
}

// Rank returns this rank's number within its role.
func (s *Session) Rank() int { return s.welcome.Rank }

// WorldSize returns the number of ranks in this rank's role.
func (s *Session) WorldSize() int { return s.group.Size() }

// Role returns the name of this rank's role.
func (s *Session) Role() string { return s.welcome.Role }

// Attempt returns how many attempts came before this one.
func (s *Session) Attempt() int { return s.welcome.Attempt }

// Group returns the group of this role's ranks.
func (s *Session) Group() *Group { return s.group }

// Everyone returns the group of all roles' ranks, in the job file's order.
func (s *Session) Everyone() *Group { return s.everyone }

// membersOf returns a role's ranks, as indexes among all roles'.
func (s *Session) membersOf(name string) ([]int, error) {
	var names []string
	for _, role := range s.welcome.Roles {
		if names = append(names, role.Name); role.Name == name {
			return indexesOf(role), nil
		}
	}
	return nil, fmt.Errorf("the job has no role %q, only %s", name, strings.Join(names, ", "))
}

func indexesOf(role protocol.Role) []int {
	indexes := make([]int, role.Size)
	for i := range indexes {
		indexes[i] = role.First + i
	}
	return indexes
}
