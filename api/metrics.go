package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rankyard/rankyard/api/exporter"
	"github.com/rankyard/rankyard/api/openapi"
)

func (s *server) GetMetrics(ctx context.Context, _ openapi.GetMetricsRequestObject) (openapi.GetMetricsResponseObject, error) {
	return direct(func(w http.ResponseWriter) error {
		promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, exchangeOf(ctx).request)
		return nil
	}), nil
}

func (s *server) registerMetrics() {
	s.Metrics.MustRegister(exporter.Cluster{Store: s.Store, Log: s.Log},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.router.Use(exporter.TimeRequests(s.Metrics, routeOf))
}

// routeOf returns the request's pattern, which unlike its path holds no secret.
func routeOf(r *http.Request) string {
	return chi.RouteContext(r.Context()).Routes.Find(chi.NewRouteContext(), r.Method, r.URL.Path)
}
