// Package api serves openapi.yaml. That document decides which routes there are,
// which credential each wants and which input it takes; the handlers do the rest.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankyard/rankyard"
	"github.com/rankyard/rankyard/api/gate"
	"github.com/rankyard/rankyard/api/hub"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/store"
)

// Config is what the handlers work with.
type Config struct {
	Store   *store.Store
	Hub     *hub.Hub
	Metrics *prometheus.Registry
	Log     *slog.Logger
	Storage string // where jobs keep checkpoints by default; empty for the nodes' own disks
	Encrypt bool   // new jobs' traffic between runners

	Revocations *Revocations
	Limits      gate.Limits
	Address     *net.TCPAddr      // that the replica listens on
	Fingerprint trust.Fingerprint // of the generated certificate, if that is in use
}

// server implements openapi.StrictServerInterface.
type server struct {
	Config
	definition *openapi3.T
	router     *chi.Mux
	tunnels    *hub.Tunnels
	gate       *gate.Gate
}

// New returns the router for all routes.
func New(config Config) (*chi.Mux, error) {
	definition, err := openapi3.NewLoader().LoadFromData(rankyard.OpenAPI)
	if err != nil {
		return nil, fmt.Errorf("reading openapi.yaml: %w", err)
	}
	s := &server{Config: config, definition: definition, router: chi.NewRouter(), tunnels: hub.NewTunnels(config.Store)}
	s.gate = gate.New(config.Limits)
	s.registerMetrics()
	s.router.Use(s.guard)
	s.routeDashboard()
	strict := openapi.NewStrictHandlerWithOptions(s, nil, openapi.StrictHTTPServerOptions{
		RequestErrorHandlerFunc: s.refuseInput, ResponseErrorHandlerFunc: s.fail,
	})
	openapi.HandlerWithOptions(strict, openapi.ChiServerOptions{BaseRouter: s.router, ErrorHandlerFunc: s.refuseInput})
	return s.router, nil
}

// exchange is what a handler may need beyond its generated request.
type exchange struct {
	request *http.Request
	header  http.Header // of the response
	caller  store.Token // zero on a route that wants no credential
	hash    store.Hash  // of the caller's token or session
	target  string      // for the audit trail
}

// address is where the connection comes from.
func (e *exchange) address() string {
	host, _, _ := net.SplitHostPort(e.request.RemoteAddr)
	return host
}

// encrypted reports whether the caller has used TLS, if only up to a proxy.
func (e *exchange) encrypted() bool {
	return e.request.TLS != nil || e.request.Header.Get("X-Forwarded-Proto") == "https"
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// direct is a response that its handler writes itself, because it streams, takes
// over the connection, is in the agents' protocol, or is encoded already.
type direct func(http.ResponseWriter) error

func (d direct) VisitConnectAgentResponse(w http.ResponseWriter) error    { return d(w) }
func (d direct) VisitDownloadBundleResponse(w http.ResponseWriter) error  { return d(w) }
func (d direct) VisitDownloadProgramResponse(w http.ResponseWriter) error { return d(w) }
func (d direct) VisitFollowEventsResponse(w http.ResponseWriter) error    { return d(w) }
func (d direct) VisitFollowLogsResponse(w http.ResponseWriter) error      { return d(w) }
func (d direct) VisitGetMetricsResponse(w http.ResponseWriter) error      { return d(w) }
func (d direct) VisitLocatePathResponse(w http.ResponseWriter) error      { return d(w) }
func (d direct) VisitAcceptTunnelResponse(w http.ResponseWriter) error    { return d(w) }
func (d direct) VisitDeleteFolderResponse(w http.ResponseWriter) error    { return d(w) }
func (d direct) VisitDigestFileResponse(w http.ResponseWriter) error      { return d(w) }
func (d direct) VisitExecResponse(w http.ResponseWriter) error            { return d(w) }
func (d direct) VisitListFilesResponse(w http.ResponseWriter) error       { return d(w) }
func (d direct) VisitListSavedFilesResponse(w http.ResponseWriter) error  { return d(w) }
func (d direct) VisitReadFileResponse(w http.ResponseWriter) error        { return d(w) }
func (d direct) VisitReadSavedFileResponse(w http.ResponseWriter) error   { return d(w) }
func (d direct) VisitReadTensorRowsResponse(w http.ResponseWriter) error  { return d(w) }
func (d direct) VisitReadJobFileResponse(w http.ResponseWriter) error     { return d(w) }
func (d direct) VisitDownloadLogsResponse(w http.ResponseWriter) error    { return d(w) }
func (d direct) VisitDownloadMetricsResponse(w http.ResponseWriter) error { return d(w) }

// jsonOf is for a value whose own encoding a generated response would lose.
func jsonOf(value any) direct {
	return func(w http.ResponseWriter) error {
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(value)
	}
}

func valueOr[T any](optional *T, fallback T) T {
	if optional == nil {
		return fallback
	}
	return *optional
}

// unlessZero is the reverse of valueOr.
func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

const defaultLimit = 100

var errBadCursor = invalid("cursor", "must be the next_cursor of an earlier page")

func numericCursor(cursor *string, firstPage int64) (int64, error) {
	if cursor == nil {
		return firstPage, nil
	}
	position, err := strconv.ParseInt(*cursor, 10, 64)
	if err != nil {
		return 0, errBadCursor
	}
	return position, nil
}

// page fetches one item more than it returns, to learn whether there is a next page.
func page[Row, Item any](limit *int, fetch func(limit int) ([]Row, error), render func(Row) (item Item, cursor string)) (items []Item, next *string, err error) {
	size := valueOr(limit, defaultLimit)
	rows, err := fetch(size + 1)
	items = make([]Item, min(len(rows), size))
	var cursor string
	for i := range items {
		items[i], cursor = render(rows[i])
	}
	if len(rows) > size {
		next = &cursor
	}
	return items, next, err
}
