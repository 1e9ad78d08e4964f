//go:build linux

package runner

import (
	"context"
	"encoding/json"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// With these a process could take the rank's place: on the data plane, in PyTorch's store, or in what it reports.
var onlyTheRanks = []string{
	protocol.AddressVariable, protocol.KeyVariable, "MASTER_PORT", "PET_MASTER_PORT", "TORCHELASTIC_ERROR_FILE", "RANKYARD_EVENT_FILES",
}

func (a *attempt) describeSurroundings(_ context.Context, payload json.RawMessage) (any, error) {
	var rank wire.Rank
	if err := json.Unmarshal(payload, &rank); err != nil {
		return nil, err
	}
	for _, share := range a.Shares {
		if localRank := rank.Rank - share.FirstRank; share.Role == rank.Role && localRank >= 0 && localRank < share.Ranks {
			env := a.environment(share, localRank)
			for _, name := range onlyTheRanks {
				delete(env, name)
			}
			return wire.Surroundings{Folder: a.folder, Env: env}, nil
		}
	}
	return nil, wire.Faultf(wire.FaultNotFound, "rank %d of %s is not there", rank.Rank, rank.Role)
}
