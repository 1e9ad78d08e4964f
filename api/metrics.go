package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
	"github.com/rankyard/rankyard/store"
)

func (s *server) GetMetrics(ctx context.Context, _ openapi.GetMetricsRequestObject) (openapi.GetMetricsResponseObject, error) {
	return direct(func(w http.ResponseWriter) error {
		promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, exchangeOf(ctx).request)
		return nil
	}), nil
}

func (s *server) registerMetrics() {
	s.durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rankyard_http_request_duration_seconds", Help: "Time to answer a request, other than a stream or a websocket.",
	}, []string{"method", "route", "code"})
	s.Metrics.MustRegister(s.durations, clusterCollector{s.Store},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

func (s *server) measure(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, recorder := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(recorder, r)
		if kind := w.Header().Get("Content-Type"); recorder.Status() == 0 || kind == "text/event-stream" || kind == "application/octet-stream" {
			return
		}
		method, route := r.Method, routeOf(r)
		if route == "" {
			method = "other" // labels stay bounded whatever is sent
		}
		s.durations.WithLabelValues(method, cmp.Or(route, "other"), strconv.Itoa(recorder.Status())).Observe(time.Since(began).Seconds())
	})
}

// routeOf returns the request's pattern, which unlike its path holds no secret.
func routeOf(r *http.Request) string {
	return chi.RouteContext(r.Context()).Routes.Find(chi.NewRouteContext(), r.Method, r.URL.Path)
}

// clusterCollector reads the database at each scrape, so every replica gives the same figures.
type clusterCollector struct{ store *store.Store }

var (
	jobsGauge  = prometheus.NewDesc("rankyard_jobs", "Jobs that have not ended.", []string{"state"}, nil)
	nodesGauge = prometheus.NewDesc("rankyard_nodes", "Nodes.", []string{"state"}, nil)
	slotsGauge = prometheus.NewDesc("rankyard_slots", "Slots of the nodes that are ready.", []string{"state"}, nil)
)

func (clusterCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{jobsGauge, nodesGauge, slotsGauge} {
		descriptions <- description
	}
}

func (c clusterCollector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, state string, value int) {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), state)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if queued, running, err := c.store.ActiveJobCounts(ctx); err == nil {
		gauge(jobsGauge, string(job.Queued), queued)
		gauge(jobsGauge, string(job.Running), running)
	}
	nodes, err := c.store.Nodes(ctx, store.NodeFilter{})
	if err != nil {
		return // an absent series is truer than a zero
	}
	counts, slots, free := map[node.State]int{node.Ready: 0, node.Disconnected: 0, node.Lost: 0}, 0, 0
	for _, n := range nodes {
		if counts[n.State]++; n.State == node.Ready {
			slots, free = slots+n.Slots, free+n.FreeSlots()
		}
	}
	for state, count := range counts {
		gauge(nodesGauge, string(state), count)
	}
	gauge(slotsGauge, "free", free)
	gauge(slotsGauge, "used", slots-free)
}
