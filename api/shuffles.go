package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListShuffles(ctx context.Context, request openapi.ListShufflesRequestObject) (openapi.ListShufflesResponseObject, error) {
	if err := s.checkJob(ctx, request.ID); err != nil {
		return nil, err
	}
	after, err := numericCursor(request.Params.Cursor, 0)
	if err != nil {
		return nil, err
	}
	items, next, err := page(request.Params.Limit, func(limit int) ([]store.Shuffle, error) {
		return s.Store.Shuffles(ctx, request.ID, after, limit)
	}, func(round store.Shuffle) (openapi.Shuffle, string) {
		return renderShuffle(round), strconv.FormatInt(round.ID, 10)
	})
	return openapi.ListShuffles200JSONResponse{Items: items, NextCursor: next}, err
}

func renderShuffle(round store.Shuffle) openapi.Shuffle {
	all := openapi.Shuffle{
		Attempt: round.Attempt, Role: round.Role, Name: round.Name, StartedAt: round.StartedAt, Phase: openapi.ShufflePhaseDone, Skew: 1,
	}
	advance := func(phase openapi.ShufflePhase) int {
		return slices.Index(store.ShufflePhases, job.ShufflePhase(phase))
	}
	var busiest int64
	for _, name := range slices.Sorted(maps.Keys(round.Nodes)) {
		n := renderShuffleNode(name, settleShuffle(round, round.Nodes[name]))
		if advance(n.Phase) < advance(all.Phase) {
			all.Phase = n.Phase
		}
		if n.At.After(all.At) {
			all.At = n.At
		}
		all.ReadRecords += n.ReadRecords
		all.ReadBytes += n.ReadBytes
		all.SentBytes += n.SentBytes
		all.ReceivedRecords += n.ReceivedRecords
		all.ReceivedBytes += n.ReceivedBytes
		all.SpilledBytes += n.SpilledBytes
		all.Throttled, all.Error = all.Throttled || n.Throttled, cmp.Or(all.Error, n.Error)
		all.Nodes, busiest = append(all.Nodes, n), max(busiest, n.ReceivedBytes)
	}
	for _, n := range all.Nodes {
		if all.Phase == openapi.ShufflePhaseExchanging && n.Phase != all.Phase { // it has begun to count something else
			n.Done, n.Total = n.ReadRecords, n.ReadRecords
		}
		all.Done, all.Total = all.Done+n.Done, all.Total+n.Total
	}
	if all.ReceivedBytes > 0 {
		all.Skew = float64(busiest) * float64(len(all.Nodes)) / float64(all.ReceivedBytes)
	}
	return all
}

// settleShuffle ends a round that its node did not live to end.
func settleShuffle(round store.Shuffle, record job.Shuffle) job.Shuffle {
	switch {
	case record.Phase == job.ShuffleDone:
		record.Done = record.Total
	case record.Phase == job.ShuffleFailed || record.Phase == job.ShuffleAbandoned:
	case !round.AttemptEnded:
		return record
	case round.AttemptFailed && !record.Throttled:
		record.Phase, record.Error = job.ShuffleFailed, "the attempt failed in the middle of it"
	default:
		record.Phase = job.ShuffleAbandoned
	}
	record.Throttled = false
	return record
}

func renderShuffleNode(name string, record job.Shuffle) openapi.ShuffleNode {
	n := openapi.ShuffleNode{
		Node: name, Phase: openapi.ShufflePhase(record.Phase), Done: record.Done, Total: record.Total,
		ReadRecords: record.ReadRecords, ReadBytes: record.ReadBytes, SentBytes: record.SentBytes,
		ReceivedRecords: record.ReceivedRecords, ReceivedBytes: record.ReceivedBytes, SpilledBytes: record.SpilledBytes,
		Throttled: record.Throttled, StartedAt: record.StartedAt, At: record.At,
	}
	if record.Error != "" {
		n.Error = &record.Error
	}
	return n
}
