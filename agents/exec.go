//go:build linux

package agents

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	"github.com/rankyard/rankyard/agents/guest"
	"github.com/rankyard/rankyard/agents/wire"
)

// exec runs a user's command beside a rank, for as long as the job's runner is on the node.
func (a *agent) exec(w http.ResponseWriter, r *http.Request, rank wire.Rank) *wire.Fault {
	question := wire.Question{Key: rank.Key, ID: rand.Text(), Kind: wire.AskSurroundings, Timeout: 10 * time.Second}
	question.Payload, _ = json.Marshal(rank) // plain data
	asking, cancel := context.WithTimeout(r.Context(), question.Patience())
	defer cancel()
	runner := a.runnerOf(rank.Job)
	answer, fault := a.ask(asking, runner, question)
	if fault != nil {
		return fault
	}
	host := guest.Host{Left: runner.ended}
	err := json.Unmarshal(answer, &host.Surroundings)
	if err == nil {
		host.Mark, err = a.dir.Runner(rank.Job).Mark()
	}
	if err != nil {
		return wire.Faultf(wire.FaultFailed, "%v", err)
	}
	host.ServeHTTP(w, r)
	return nil
}
