//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/internal/wake"
)

// About what twenty open dashboards ask.
const readsPerSecond = 50

// read is a kind of request, as the dashboard, the command line or Prometheus makes it.
type read struct {
	name   string
	weight int    // of 100
	path   string // with RUNNING, ENDED and NODE for ones that are picked at random, and NUMBER for an old job's
}

var mix = []read{
	{"All nodes", 4, "/api/v1/nodes?limit=1000"},
	{"One node", 2, "/api/v1/nodes/NODE"},
	{"Running jobs", 6, "/api/v1/jobs?state=running&limit=200"},
	{"Queued jobs", 4, "/api/v1/jobs?state=queued&limit=200"},
	{"Failed jobs", 4, "/api/v1/jobs?state=failed&limit=12"},
	{"Newest jobs", 5, "/api/v1/jobs?limit=50"},
	{"A page of older jobs", 3, "/api/v1/jobs?limit=50&cursor=oldNUMBER"},
	{"Jobs by name", 2, "/api/v1/jobs?name=sweep-NUMBER"},
	{"Jobs by label", 2, "/api/v1/jobs?label=sweep%3D0"},
	{"Jobs by owner", 2, "/api/v1/jobs?owner=user7"},
	{"Jobs by a search", 2, "/api/v1/jobs?limit=50&search=sweep-NUMBER"},
	{"An ended job", 8, "/api/v1/jobs/ENDED"},
	{"An ended job's log", 4, "/api/v1/jobs/ENDED/logs?limit=250"},
	{"An ended job's curve", 4, "/api/v1/jobs/ENDED/metrics/curve?name=rankyard/gpu_share&axis=time"},
	{"A running job", 8, "/api/v1/jobs/RUNNING"},
	{"A running job's metrics", 12, "/api/v1/jobs/RUNNING/metrics/names?limit=1000"},
	{"A running job's loss", 11, "/api/v1/jobs/RUNNING/metrics/curve?name=loss"},
	{"A running job's GPU load", 2, "/api/v1/jobs/RUNNING/metrics/curve?name=rankyard/gpu_share&axis=time"},
	{"A running job's log", 4, "/api/v1/jobs/RUNNING/logs?limit=250&before=9007199254740991"},
	{"A running job's checkpoints", 5, "/api/v1/jobs/RUNNING/checkpoints?deleted=true"},
	{"A running job's stalls", 5, "/api/v1/jobs/RUNNING/stalls"},
	{"Prometheus's scrape", 1, "/metrics"},
}

// latencies are by the name of the read.
type latencies map[string][]time.Duration

// percentile is of the reads whose names pass the test.
func (l latencies) percentile(percent float64, test func(name string) bool) time.Duration {
	var all []time.Duration
	for name, times := range l {
		if test(name) {
			all = append(all, times...)
		}
	}
	if slices.Sort(all); len(all) == 0 {
		return 0
	}
	return all[int(math.Ceil(percent/100*float64(len(all))))-1]
}

func anyRead(string) bool { return true }

func ofRunningJob(name string) bool { return strings.HasPrefix(name, "A running job") }

// measureReads asks at a steady rate, whether or not answers come. A time runs from when
// its request was due until the answer's last byte, so a server that falls behind cannot hide it.
func (c *cluster) measureReads(ctx context.Context, s settings, running []string) (latencies, error) {
	var deck []read
	for _, r := range mix {
		deck = append(deck, slices.Repeat([]read{r}, r.weight)...)
	}
	random := rand.New(rand.NewPCG(1, 1))
	deck = slices.Repeat(deck, int(math.Ceil(s.window.Seconds()*readsPerSecond/float64(len(deck)))))
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	transport := &http.Transport{TLSClientConfig: c.fingerprint.Client(), MaxIdleConnsPerHost: 100}
	defer transport.CloseIdleConnections()
	var group errgroup.Group
	times, began := make([]time.Duration, len(deck)), time.Now()
	for i, r := range deck {
		path := strings.NewReplacer(
			"RUNNING", running[random.IntN(len(running))], "ENDED", fmt.Sprint("old", s.jobs-random.IntN(min(s.jobs, detailedJobs))),
			"NODE", c.agents[random.IntN(len(c.agents))].name, "NUMBER", strconv.Itoa(1+random.IntN(s.jobs)),
		).Replace(r.path)
		due := began.Add(time.Duration(i) * time.Second / readsPerSecond)
		wake.Sleep(ctx, time.Until(due))
		group.Go(func() error {
			defer func() { times[i] = time.Since(due) }()
			return c.get(ctx, transport, path)
		})
	}
	err := group.Wait()
	measured := latencies{}
	for i, r := range deck {
		measured[r.name] = append(measured[r.name], times[i])
	}
	return measured, err
}

func (c *cluster) get(ctx context.Context, transport http.RoundTripper, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server.url()+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s: %s", path, response.Status, problem)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func printReads(out io.Writer, ordinary, wide latencies) {
	t := newTable(out, "Read", "Share", "Median, slowest", "Beside the wide job")
	for _, r := range mix {
		only := func(name string) bool { return name == r.name }
		both := func(l latencies) string { return span(l.percentile(50, only)) + ", " + span(l.percentile(100, only)) }
		t.row(r.name, fmt.Sprint(r.weight, "%"), both(ordinary), both(wide))
	}
}
