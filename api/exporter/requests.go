package exporter

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// TimeRequests returns a middleware. routeOf gives a request's pattern, or "" if it has none.
func TimeRequests(registry prometheus.Registerer, routeOf func(*http.Request) string) func(http.Handler) http.Handler {
	durations := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "rankyard_http_request_duration_seconds", Help: "Time to answer a request, other than a stream or a websocket.",
	}, []string{"method", "route", "code"})
	return func(next http.Handler) http.Handler {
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
			durations.WithLabelValues(method, cmp.Or(route, "other"), strconv.Itoa(recorder.Status())).Observe(time.Since(began).Seconds())
		})
	}
}
