package api

import (
	"context"
	"net/http"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

func (s *server) Exec(ctx context.Context, request openapi.ExecRequestObject) (openapi.ExecResponseObject, error) {
	j, err := s.Store.Job(ctx, request.ID)
	if err != nil {
		return nil, missing(err, "id", "job", request.ID)
	}
	if callerOf(ctx).User != j.Owner {
		return nil, problemf(http.StatusForbidden, "", "job %s belongs to %s, who alone may run commands in it", j.ID, j.Owner)
	}
	rank := wire.Rank{Role: valueOr(request.Params.Role, j.Spec.Roles[0].Name), Rank: valueOr(request.Params.Rank, 0)}
	if rank.Key, err = runningAttempt(j); err != nil {
		return nil, err
	}
	node, err := nodeOfRank(j, rank)
	if err == nil && !websocket.IsWebSocketUpgrade(exchangeOf(ctx).request) {
		err = invalid("Upgrade", "this route opens a websocket")
	}
	return s.forward(ctx, node, wire.RouteExec, rank), err
}

func nodeOfRank(j job.Job, rank wire.Rank) (string, error) {
	for _, placement := range j.Latest().Placements {
		for _, share := range placement.Shares {
			if share.Role == rank.Role && share.FirstRank <= rank.Rank && rank.Rank < share.FirstRank+share.Ranks {
				return placement.Node, nil
			}
		}
	}
	if world, exists := j.Latest().Worlds[rank.Role]; exists {
		return "", problemf(http.StatusNotFound, "rank", "there is no rank %d: the role %s has %s", rank.Rank, rank.Role, words.Count(world.Size, "rank"))
	}
	var roles []string
	for _, role := range j.Spec.Roles {
		roles = append(roles, role.Name)
	}
	return "", problemf(http.StatusNotFound, "role", "there is no role %s: job %s has %s", rank.Role, j.ID, words.List(roles))
}
