package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/stacks"
)

const nodesAskedAtOnce = 64

func (s *server) GetStacks(ctx context.Context, request openapi.GetStacksRequestObject) (openapi.GetStacksResponseObject, error) {
	j, err := s.Store.Job(ctx, request.ID)
	if err != nil {
		return nil, missing(err, "id", "job", request.ID)
	}
	if latest := j.Latest(); latest != nil && latest.Phase != job.PhaseRunning && latest.Failure != nil && latest.Failure.Stacks != nil {
		return openapi.GetStacks200JSONResponse(renderStacks(latest.Number, false, latest.Failure.Stacks)), nil
	}
	key, err := runningAttempt(j)
	if err != nil {
		return nil, err
	}
	placements := j.Latest().Placements
	byNode := make([][]job.Stack, len(placements))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(nodesAskedAtOnce)
	for i, placement := range placements {
		group.Go(func() (err error) {
			byNode[i], err = s.stacksOn(ctx, key, placement)
			return err
		})
	}
	err = group.Wait()
	return openapi.GetStacks200JSONResponse(renderStacks(key.Attempt, true, slices.Concat(byNode...))), err
}

// stacksOn has an entry for each of the node's ranks, since a node that does not answer may be the very trouble.
func (s *server) stacksOn(ctx context.Context, key wire.Key, placement job.Placement) (all []job.Stack, err error) {
	excuse := "it has not started yet"
	encoded, err := s.Store.Ask(ctx, placement.Node, wire.Question{Key: key, Kind: wire.AskStacks, Timeout: questionTimeout / 2})
	if fault, is := errors.AsType[*wire.Fault](err); is {
		excuse = "its node could not be asked: " + fault.Message
	} else if err != nil {
		return nil, err
	} else if err := json.Unmarshal(encoded, &all); err != nil || len(all) > 0 {
		return all, err
	}
	for _, share := range placement.Shares {
		for rank := share.FirstRank; rank < share.FirstRank+share.Ranks; rank++ {
			all = append(all, job.Stack{RankID: job.RankID{Role: share.Role, Rank: rank}, Node: placement.Node, Error: excuse})
		}
	}
	return all, nil
}

func renderStacks(attempt int, live bool, all []job.Stack) openapi.Stacks {
	rendered := openapi.Stacks{Attempt: attempt, Live: live, Groups: []openapi.StackGroup{}}
	for _, g := range stacks.Grouped(all) {
		group := openapi.StackGroup{
			Role: g.Ranks[0].Role, Nodes: g.Nodes, Odd: g.Odd, Stopped: g.Stack.Stopped, Waiting: g.Stack.Waiting,
			Where: stacks.Where(g.Stack), Text: cmp.Or(stacks.Text(g.Stack), g.Stack.Error),
		}
		for _, id := range g.Ranks {
			group.Ranks = append(group.Ranks, id.Rank)
		}
		rendered.Groups = append(rendered.Groups, group)
	}
	return rendered
}
