package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/store"
)

func (s *server) ListAudit(ctx context.Context, request openapi.ListAuditRequestObject) (openapi.ListAuditResponseObject, error) {
	params := request.Params
	before, err := numericCursor(params.Cursor, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	items, next, err := page(params.Limit, func(limit int) ([]store.AuditEntry, error) {
		return s.Store.AuditTrail(ctx, store.AuditFilter{User: valueOr(params.User, ""), Search: valueOr(params.Search, ""), Before: before, Limit: limit})
	}, func(e store.AuditEntry) (openapi.AuditEntry, string) {
		return openapi.AuditEntry{
			ID: e.ID, At: e.At, User: e.User, Token: e.Token, Address: e.Address, Action: e.Action, Target: e.Target, Status: e.Status,
		}, strconv.FormatInt(e.ID, 10)
	})
	return openapi.ListAudit200JSONResponse{Items: items, NextCursor: next}, err
}

// audit records a request that changes something before it is served, so that there is no deed without
// an entry. Of the others it records those that were forbidden.
func (s *server) audit(w http.ResponseWriter, e *exchange, route *routers.Route, serve func(http.ResponseWriter)) error {
	if e.caller.ID == 0 {
		serve(w)
		return nil
	}
	always, said := route.Operation.Extensions["x-audited"].(bool)
	if !said {
		always = route.Method != http.MethodGet
	}
	var id int64
	if always {
		var err error
		if id, err = s.Store.Audit(e.request.Context(), e.entry(route.Operation.OperationID, nil)); err != nil {
			return err
		}
	}
	recorder := middleware.NewWrapResponseWriter(w, e.request.ProtoMajor)
	serve(recorder)
	status := cmp.Or(recorder.Status(), http.StatusSwitchingProtocols) // a websocket has written its own
	if !always && status != http.StatusForbidden {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.request.Context()), 2*time.Second)
	defer cancel()
	var err error
	if always {
		err = s.Store.CompleteAudit(ctx, id, e.target, status)
	} else {
		_, err = s.Store.Audit(ctx, e.entry(route.Operation.OperationID, &status))
	}
	if err != nil {
		s.Log.Warn("an answer is missing from the audit trail", "action", route.Operation.OperationID, "user", e.caller.User, "status", status, "error", err)
	}
	return nil
}

func (e *exchange) entry(action string, status *int) store.AuditEntry {
	return store.AuditEntry{User: e.caller.User, Token: e.caller.Name, Address: e.address(), Action: action, Target: e.target, Status: status}
}

// noteTarget adds what the request's path does not say to its entry.
func noteTarget(ctx context.Context, more string) {
	e := exchangeOf(ctx)
	e.target = strings.TrimSpace(e.target + " " + more)
}
