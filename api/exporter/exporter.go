// Package exporter has what the server tells Prometheus. All but the requests'
// durations is read from Postgres at each scrape, so every replica gives the same figures.
package exporter

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankyard/rankyard/store"
)

// MaxJobs is how many running jobs have series of their own.
const MaxJobs = 500

// Below Prometheus's default time-out, so that the cause is logged.
const patience = 8 * time.Second

// Cluster collects the figures of the whole cluster.
type Cluster struct {
	Store *store.Store
	Log   *slog.Logger
}

// Describe says nothing, which spares the registry a list of what Collect sends.
func (Cluster) Describe(chan<- *prometheus.Desc) {}

// Collect fails the scrape if the database does not answer: absent series would resolve alerts unnoticed.
func (c Cluster) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	census, err := c.Store.Census(ctx, MaxJobs)
	if err != nil {
		c.Log.Warn("metrics cannot be read", "error", err)
		metrics <- prometheus.NewInvalidMetric(jobs, errors.New("the database cannot be read; the server's log says why"))
		return
	}
	to := scrape(metrics)
	to.queue(census)
	to.nodes(census.Nodes)
	to.tallies(census.Tallies)
	to.gauge(webhookPending, float64(census.PendingDeliveries))
	for _, vitals := range census.Jobs {
		to.job(vitals, census.Now)
	}
}

var webhookPending = describe("webhook_pending", "Messages that the webhook has yet to deliver.")

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rankyard_"+name, help, labels, nil)
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(description *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
}

func (s scrape) counter(description *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(description, prometheus.CounterValue, value, labels...)
}
