package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/gorilla/websocket"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/hub"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/tunnel"
)

func (s *server) AcceptTunnel(ctx context.Context, request openapi.AcceptTunnelRequestObject) (openapi.AcceptTunnelResponseObject, error) {
	pipe, awaited := s.tunnels.Redeem(request.Ticket)
	if !awaited {
		return nil, problemf(http.StatusNotFound, "ticket", "this replica is not waiting for that ticket")
	}
	upgrader := websocket.Upgrader{Error: s.refuseUpgrade, ReadBufferSize: tunnel.BufferBytes}
	return direct(func(w http.ResponseWriter) error {
		defer pipe.Close()
		if conn, err := upgrader.Upgrade(w, exchangeOf(ctx).request, nil); err == nil {
			tunnel.Carry(ctx, conn, pipe)
		}
		return nil
	}), nil
}

// No others reach a node; above all not the caller's credentials.
var headersForNodes = []string{"Range", "Connection", "Upgrade", "Sec-Websocket-Key", "Sec-Websocket-Version"}

// forward has a node's agent answer the request, on one of its routes. The answer streams through.
func (s *server) forward(ctx context.Context, node, route string, subject any) direct {
	return func(w http.ResponseWriter) (failure error) {
		request := exchangeOf(ctx).request
		encoded, err := json.Marshal(subject)
		if err != nil {
			return err
		}
		query := request.URL.Query()
		query.Set(wire.SubjectParameter, string(encoded))
		proxy := httputil.ReverseProxy{
			Transport: s.tunnels, ModifyResponse: checkAnswer, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = blame(node, err) },
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL = &url.URL{Scheme: "http", Host: hub.HostOf(node), Path: route, RawQuery: query.Encode()}
				r.Out.Header = only(r.Out.Header, headersForNodes)
			},
		}
		proxy.ServeHTTP(w, request)
		return failure
	}
}

// No others reach the caller, and a browser never takes a node's bytes for a page of the dashboard's.
var headersFromNodes = []string{"Accept-Ranges", "Content-Length", "Content-Range", "Connection", "Upgrade", "Sec-Websocket-Accept"}

func checkAnswer(answer *http.Response) error {
	if answer.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(io.LimitReader(answer.Body, 64<<10))
		if fault := new(wire.Fault); json.Unmarshal(body, fault) == nil {
			return fault
		}
		return problemf(max(answer.StatusCode, http.StatusBadRequest), "", "%s", body)
	}
	kind := answer.Header.Get("Content-Type")
	if kind != "application/json" {
		kind = "application/octet-stream"
	}
	answer.Header = only(answer.Header, headersFromNodes)
	answer.Header.Set("Content-Type", kind)
	answer.Header.Set("X-Accel-Buffering", "no") // or nginx would spool a download to its disk
	return nil
}

func only(header http.Header, names []string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if values, has := header[name]; has {
			kept[name] = values
		}
	}
	return kept
}

// blame names the node in an error.
func blame(node string, err error) error {
	if fault, ok := errors.AsType[*wire.Fault](err); ok && fault.Kind != wire.FaultAway {
		return problemf(statusOf(fault), "", "on %s: %s", node, fault)
	}
	if refusal, ok := errors.AsType[*problem](err); ok {
		return refusal
	}
	return problemf(http.StatusServiceUnavailable, "", "%s cannot be reached: %v", node, err)
}
