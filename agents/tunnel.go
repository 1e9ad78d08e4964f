//go:build linux

package agents

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/rankyard/rankyard/agents/folder"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/tunnel"
)

// openTunnel dials back the replica that has asked, and serves its requests until it hangs up or ctx ends.
func (a *agent) openTunnel(ctx context.Context, question wire.Question) *wire.Fault {
	var ticket string
	if err := json.Unmarshal(question.Payload, &ticket); err != nil {
		return wire.Faultf(wire.FaultInvalid, "the ticket cannot be read: %v", err)
	}
	dialling, cancel := context.WithTimeout(ctx, question.Timeout)
	defer cancel()
	conn, err := a.link.DialBack(dialling, ticket)
	if err != nil {
		return wire.Faultf(wire.FaultAway, "its agent could not dial the server back: %v", err)
	}
	routes := http.NewServeMux()
	folder.Service{Node: a.dir, WhileUnused: a.whileUnused}.Register(routes)
	routes.Handle("GET "+wire.RouteExec, wire.Route(a.exec))
	a.running.Go(func() { tunnel.Serve(ctx, conn, routes) })
	return nil
}

// whileUnused covers a job that was resumed after the server had found the folder free.
func (a *agent) whileUnused(origin string, act func()) bool {
	return a.unless(func(assignment wire.Assignment) bool {
		return assignment.Origin == origin && (assignment.Goal == wire.Prepare || assignment.Goal == wire.Run)
	}, act)
}
