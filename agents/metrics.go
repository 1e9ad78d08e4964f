//go:build linux

package agents

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rankyard/rankyard/internal/job"
)

// metrics are what the agent tells Prometheus.
type metrics struct {
	registry           *prometheus.Registry
	calls, bytes       *prometheus.CounterVec
	connected, runners prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registered := promauto.With(registry)
	m := &metrics{
		registry: registry,
		calls: registered.NewCounterVec(prometheus.CounterOpts{
			Name: "rankyard_dataplane_calls_total", Help: "Calls on the data plane that this node's ranks have made.",
		}, []string{"kind"}),
		bytes: registered.NewCounterVec(prometheus.CounterOpts{
			Name: "rankyard_dataplane_bytes_total", Help: "Bytes that this node's ranks have handed to the data plane or got back.",
		}, []string{"kind"}),
		connected: registered.NewGauge(prometheus.GaugeOpts{Name: "rankyard_agent_connected", Help: "1 while the server has accepted this agent."}),
		runners:   registered.NewGauge(prometheus.GaugeOpts{Name: "rankyard_agent_runners", Help: "Runners that this agent is connected to."}),
	}
	m.countTraffic(nil, nil) // a series that starts at 0 has a rate from its first call on
	return m
}

// countTraffic adds what has moved between two reports on one attempt.
func (m *metrics) countTraffic(before, now map[job.TrafficKind]job.Traffic) {
	for _, kind := range job.TrafficKinds {
		m.calls.WithLabelValues(string(kind)).Add(float64(max(now[kind].Calls-before[kind].Calls, 0)))
		m.bytes.WithLabelValues(string(kind)).Add(float64(max(now[kind].Bytes-before[kind].Bytes, 0)))
	}
}

// serveMetrics serves /metrics, to those who have its token, until the server is closed.
func (a *agent) serveMetrics() (*http.Server, error) {
	listener, err := net.Listen("tcp", a.MetricsListen)
	if err != nil {
		return nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	routes, gather := http.NewServeMux(), promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.MetricsToken)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send this agent's RANKYARD_METRICS_TOKEN, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		gather.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // it returns when it is closed
	a.Log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return server, nil
}
