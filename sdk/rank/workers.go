package rank

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Worker is a rank that takes calls.
type Worker struct {
	Name string
	Rank int    // among all workers
	IP   string // its runner's, as is the port
	Port int
}

var errNotJoined = errors.New("this rank is not a worker; call Join first")

// Join makes this rank a worker with a unique name, and waits until all ranks of its
// role, or of these roles, are. Register handlers first: calls can come at once.
func (s *Session) Join(ctx context.Context, name string, roles ...string) error {
	members, err := s.membersOfAll(roles)
	if err != nil {
		return err
	}
	ch, err := s.openChannel(ctx, name)
	if err != nil {
		return err
	}
	listed, err := ch.request(ctx, protocol.KindJoin, toJSON(protocol.Join{Name: name, Members: members, Timeout: seconds(ctx, defaultTimeout)}))
	if err == nil {
		err = json.Unmarshal(listed, &ch.workers)
	}
	if err != nil {
		s.closeChannel(ch)
		return err
	}
	for _, worker := range ch.workers {
		ch.indexes[worker.Name] = worker.Index
	}
	close(ch.joined)
	return nil
}

// Workers returns all workers by rank, or nil if this rank is not one.
func (s *Session) Workers() (workers []Worker) {
	if ch, err := s.joinedChannel(); err == nil {
		for rank, w := range ch.workers {
			workers = append(workers, Worker{w.Name, rank, w.IP, w.Port})
		}
	}
	return workers
}

// Shutdown goes on serving until every worker has called it and no call is in flight.
// A worker that only serves waits here for the whole job, so it has no time-out by default.
func (s *Session) Shutdown(ctx context.Context) error {
	ch, err := s.joinedChannel()
	if err != nil {
		return err
	}
	if ch.leaving.Swap(true) {
		return errors.New("this worker is shutting down already")
	}
	defer s.closeChannel(ch)
	_, err = ch.request(ctx, protocol.KindLeave, protocol.AppendWords(nil, math.Float64bits(seconds(ctx, math.MaxInt64))))
	return err
}

func (s *Session) membersOfAll(roles []string) (members []int, err error) {
	if len(roles) == 0 {
		return s.group.members, nil
	}
	for _, role := range roles {
		more, err := s.membersOf(role)
		if err != nil {
			return nil, err
		}
		members = append(members, more...)
	}
	if !slices.Contains(roles, s.Role()) {
		return nil, fmt.Errorf("roles must include this rank's own, %q", s.Role())
	}
	slices.Sort(members)
	return slices.Compact(members), nil
}

func (s *Session) openChannel(ctx context.Context, name string) (*channel, error) {
	c, err := s.pool.borrow(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel != nil {
		s.pool.giveBack(c)
		return nil, fmt.Errorf("this rank is a worker already, named %q", s.channel.name)
	}
	s.channel = newChannel(s, c, name)
	return s.channel, nil
}

func (s *Session) closeChannel(ch *channel) {
	ch.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channel = nil
}

func (s *Session) joinedChannel() (*channel, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel != nil {
		select {
		case <-s.channel.joined:
			return s.channel, nil
		default:
		}
	}
	return nil, errNotJoined
}

func (ch *channel) indexOf(worker string) (int, error) {
	if index, known := ch.indexes[worker]; known {
		return index, nil
	}
	var names []string
	for _, w := range ch.workers[:min(len(ch.workers), 16)] {
		names = append(names, w.Name)
	}
	return 0, fmt.Errorf("no worker is named %q; there are %s", worker, strings.Join(names, ", "))
}
