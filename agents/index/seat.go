//go:build linux

package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/agents/index/flat"
	"github.com/rankyard/rankyard/agents/roster"
	"github.com/rankyard/rankyard/agents/together"
	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

const maxDim = 1 << 16

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$`)

// Caller is a rank that makes a request.
type Caller interface {
	together.Caller
	// Max replaces each number with the highest over all ranks.
	Max(numbers []int64) error
}

// seat is one rank's handle on an index.
type seat struct {
	rank     int
	spec     protocol.IndexSpec
	stock    *stock
	isStored bool
	closed   atomic.Bool

	mu     sync.Mutex // guards the rest, and is held throughout a call that uses them
	joined bool
	trainer
}

// call is one rank's request.
type call struct {
	Caller
	*seat
	service *Service
	ctx     context.Context
	request protocol.IndexRequest
	self    roster.Rank
}

// EncoderPath is the path of the managers for an index's encoder. Nothing is written there.
func EncoderPath(name string) string { return "nodes:encoders/" + name }

func encoderPlace(name string) storage.Location {
	at, _ := storage.Parse(EncoderPath(name)) // the name has been checked
	return at
}

func checkForm(f form) error {
	switch {
	case f.Dim < 1 || f.Dim > maxDim:
		return fmt.Errorf("dim is from 1 to %d, not %d", maxDim, f.Dim)
	case f.Type != "float32" && f.Type != "float16":
		return fmt.Errorf("an index's dtype is float32 or float16, not %s", f.Type)
	case !slices.Contains([]flat.Metric{flat.InnerProduct, flat.Cosine, flat.L2}, flat.Metric(f.Metric)):
		return fmt.Errorf("metric is ip, cosine or l2, not %q", f.Metric)
	}
	return nil
}

func (s *Service) open(rank int, spec protocol.IndexSpec, isStored bool) (handle int, err error) {
	if !isStored && !validName.MatchString(spec.Name) {
		return 0, fmt.Errorf("an index's name is up to 100 letters, digits, and _ - or ., not %.120q", spec.Name)
	} else if !isStored {
		err = checkForm(form{spec.Dim, spec.Type, spec.Metric})
	}
	at, pathErr := s.checkpoints.Resolve(cmp.Or(spec.Path, s.checkpoints.Default.Join(spec.Name+".index").String()), spec.Workdir, spec.Variables["HOME"])
	if err = cmp.Or(err, pathErr); err != nil {
		return 0, err
	}
	if spec.Path = at.String(); isStored {
		if spec.Name, err = s.openStored(spec); err != nil {
			return 0, err
		}
	}
	fresh := &seat{rank: rank, spec: spec, isStored: isStored, stock: s.stock(spec.Name)}
	fresh.standing = standing{maxStale: spec.MaxStaleSteps, minBetween: max(spec.MinStepsBetween, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seats = append(s.seats, fresh)
	return len(s.seats) - 1, nil
}

func (s *Service) newCall(ctx context.Context, rank int, callerFor func(group string) Caller, request protocol.IndexRequest) (*call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.Handle < 0 || request.Handle >= len(s.seats) || s.seats[request.Handle].rank != rank {
		return nil, errors.New("this rank has not opened that index")
	}
	own := s.seats[request.Handle]
	return &call{callerFor("the index " + own.spec.Name), own, s, ctx, request, s.roster.Ranks[rank]}, nil
}

// Serve answers one request. Its result is for encoding as JSON. callerFor returns the rank as a member of a group of a name.
func (s *Service) Serve(ctx context.Context, rank int, callerFor func(group string) Caller, request protocol.IndexRequest) (result any, err error) {
	var c *call
	switch {
	case request.Open != nil:
		result, err = s.open(rank, *request.Open, false)
	case request.OpenStored != nil:
		result, err = s.open(rank, *request.OpenStored, true)
	default:
		if c, err = s.newCall(ctx, rank, callerFor, request); err == nil {
			result, err = c.serve()
		}
	}
	if err != nil {
		return nil, s.office.Explain(err)
	}
	return result, nil
}

func (c *call) serve() (any, error) {
	switch r := c.request; {
	case r.Describe != nil:
		return c.stock.current(), nil
	case r.Search != nil:
		return nil, c.search(*r.Search)
	case r.Fetch != nil:
		return nil, c.fetch(*r.Fetch)
	case r.Dump != nil:
		return c.dump(*r.Dump)
	case r.Add != nil:
		return c.add(*r.Add)
	case r.Close != nil && c.closed.Swap(true):
		return nil, nil
	case r.Close != nil && c.isStored:
		return c.toCoordinator(order{Release: &nothing{}})
	case r.Close != nil:
		return c.toCoordinator(order{Leave: &c.self.Role})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.request; {
	case r.Advance != nil:
		return c.advance()
	case r.Handed != nil:
		c.handed(*r.Handed)
		return nil, nil
	case r.Restore != nil:
		return c.restore(*r.Restore)
	case r.Next != nil:
		return c.next()
	case r.Publish != nil:
		return c.publish(*r.Publish)
	}
	return nil, errors.New("the request is empty")
}

func (c *call) toCoordinator(o order) (any, error) {
	o.Index = c.spec.Name
	return ask[any](c.service, coordinatorNode, o)
}

// forRole has the role's first rank give the coordinator an order, and all get the outcome.
func forRole[T any](c *call, o order) (T, error) {
	o.Index = c.spec.Name
	return together.OnFirst(c, c.self.Rank == 0, func() (T, *protocol.Error) {
		result, err := ask[T](c.service, coordinatorNode, o)
		return result, c.service.office.Explain(err)
	})
}

// join wants mu held.
func (c *call) join(trains bool) error {
	if c.joined && c.trains == trains {
		return nil
	}
	s := c.spec
	err := c.Meet(fmt.Sprintf("Index(%s, dim=%d, metric=%s, dtype=%s, max_stale_steps=%d, min_steps_between=%d)", s.Name, s.Dim, s.Metric, s.Type, s.MaxStaleSteps, s.MinStepsBetween))
	if err == nil {
		_, err = forRole[any](c, order{Join: &joining{c.self.Role, trains, s}})
	}
	if err == nil {
		c.joined, c.trains = true, trains
	}
	return err
}
