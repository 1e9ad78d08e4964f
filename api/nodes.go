package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListNodes(ctx context.Context, request openapi.ListNodesRequestObject) (openapi.ListNodesResponseObject, error) {
	params := request.Params
	items, next, err := page(params.Limit, func(limit int) ([]node.Node, error) {
		return s.Store.Nodes(ctx, store.NodeFilter{State: node.State(valueOr(params.State, "")), After: valueOr(params.Cursor, ""), Limit: limit})
	}, renderNode)
	return openapi.ListNodes200JSONResponse{Items: items, NextCursor: next}, err
}

func (s *server) GetNode(ctx context.Context, request openapi.GetNodeRequestObject) (openapi.GetNodeResponseObject, error) {
	n, err := s.node(ctx, request.Name)
	return openapi.GetNode200JSONResponse(n), err
}

func (s *server) node(ctx context.Context, name string) (rendered openapi.Node, err error) {
	var found []node.Node
	if node.CheckName(name) == nil {
		found, err = s.Store.Nodes(ctx, store.NodeFilter{Name: name})
	}
	if len(found) == 0 {
		return rendered, missing(cmp.Or(err, store.ErrNotFound), "name", "node", name)
	}
	rendered, _ = renderNode(found[0])
	if r := found[0].Restriction; r != nil && r.Kind == node.Draining {
		rendered.OnlyCopies, err = s.Store.OnlyCopies(ctx, name)
	}
	return rendered, err
}

func renderNode(n node.Node) (item openapi.Node, cursor string) {
	item = openapi.Node{
		Name: n.Name, State: openapi.NodeState(n.State), Address: n.Address, Slots: n.Slots, FreeSlots: n.FreeSlots(),
		CPUs: n.CPUs, GPUs: []openapi.GPU{}, Jobs: []string{}, Version: n.Version, AgentPID: n.AgentPID,
		ConnectedAt: n.ConnectedAt, LastSeenAt: n.LastSeenAt, Load: renderLoad(n.Load),
	}
	if r := n.Restriction; r != nil {
		item.Restriction = &openapi.Restriction{Kind: openapi.RestrictionKind(r.Kind), Reason: r.Reason, By: unlessZero(r.By), At: r.At}
	}
	for _, gpu := range n.GPUs {
		rendered := openapi.GPU{Index: gpu.Index, UUID: gpu.UUID, Name: gpu.Name, MemoryBytes: gpu.MemoryBytes, HeldBy: []openapi.OutsideProcess{}}
		for _, intruder := range n.Intruders {
			if intruder.GPU == gpu.Index {
				rendered.HeldBy = append(rendered.HeldBy, openapi.OutsideProcess{PID: intruder.PID, Program: intruder.Program})
			}
		}
		item.GPUs = append(item.GPUs, rendered)
	}
	for _, hold := range n.Holds {
		item.Jobs = append(item.Jobs, hold.Job)
	}
	return item, n.Name
}

func renderLoad(load *node.Load) *openapi.Load {
	if load == nil {
		return nil
	}
	rendered := &openapi.Load{CPUShare: load.CPUShare, MemoryBytes: load.MemoryBytes, UsedMemoryBytes: load.UsedMemoryBytes, GPUs: []openapi.GPULoad{}}
	for _, gpu := range load.GPUs {
		rendered.GPUs = append(rendered.GPUs, openapi.GPULoad(gpu))
	}
	return rendered
}

func (s *server) ConnectAgent(ctx context.Context, _ openapi.ConnectAgentRequestObject) (openapi.ConnectAgentResponseObject, error) {
	upgrader := websocket.Upgrader{Error: s.refuseUpgrade}
	return direct(func(w http.ResponseWriter) error {
		if socket, err := upgrader.Upgrade(w, exchangeOf(ctx).request, nil); err == nil {
			s.Hub.Serve(ctx, socket, callerOf(ctx).Name)
		}
		return nil
	}), nil
}

func (s *server) refuseUpgrade(w http.ResponseWriter, r *http.Request, status int, reason error) {
	s.fail(w, r, problemf(status, "Upgrade", "%v", reason))
}
