//go:build linux

// Package tensorboard turns the scalars in the event files that an attempt's ranks write into metrics.
//
// A file is taken because of who writes it, never because of where it lies: jobs share folders.
// Python's writers announce theirs, through the SDK's sitecustomize.py. Others are found from their processes.
package tensorboard

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	pollInterval = time.Second
	// A file system that hangs must not keep the attempt from ending.
	closePatience = 30 * time.Second
)

// Config describes an attempt on one node.
type Config struct {
	Ranks []job.RankID
	Dir   string // where they announce their files
	SDK   string // the entry of their PYTHONPATH that makes them do so
	// Interpreters lists the warm ones, which are not worth a look.
	Interpreters func() []int
	Store        func([]job.Metrics)
	Notice       func(role, text string)
}

// Watcher follows the files until it is closed.
type Watcher struct {
	config Config
	stop   context.CancelFunc
	done   chan struct{}
	logged sync.Map // of series

	// The rest belongs to the goroutine in run.
	announced map[job.RankID]int64 // how much of each list has been read
	scout     *scout
	files     []*file // in the order in which they were found
	known     map[identity]*file
	names     map[job.RankID]*namer
}

type series struct {
	job.RankID
	name string
}

// Start comes before any rank's start.
func Start(config Config) *Watcher {
	w := &Watcher{
		config: config, done: make(chan struct{}),
		announced: map[job.RankID]int64{}, known: map[identity]*file{}, names: map[job.RankID]*namer{},
	}
	w.scout = newScout(config, w.follow)
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go w.run(ctx)
	return w
}

// Logged notes metrics that a rank has sent itself, whose names are no longer taken from its files.
func (w *Watcher) Logged(metrics job.Metrics) {
	for name := range metrics.Values {
		w.logged.LoadOrStore(series{job.RankID{Role: metrics.Role, Rank: metrics.Rank}, name}, true)
	}
}

// Close is for when the ranks are gone. It returns once all that they wrote is stored.
func (w *Watcher) Close() error {
	w.stop()
	select {
	case <-w.done:
	case <-time.After(closePatience):
		w.config.Notice(w.config.firstRank().Role, fmt.Sprintf("TensorBoard's last scalars are missing: reading them took over %s", closePatience))
	}
	return nil
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.done)
	for wake.Sleep(ctx, pollInterval) {
		// Reading lags one poll behind, so that ry.log comes first where a script writes a number both ways.
		w.read()
		w.takeAnnouncements()
		w.scout.lookIfDue()
		w.measure()
	}
	w.takeAnnouncements()
	w.scout.search()
	w.measure()
	w.read()
}

// follow may be told of a file any number of times.
func (w *Watcher) follow(rank job.RankID, path string) {
	id, exists := identify(path)
	if !exists {
		return
	}
	if f := w.known[id]; f != nil {
		f.path = path // it may have been moved
		return
	}
	if w.names[rank] == nil {
		w.names[rank] = newNamer()
	}
	f := &file{rank: rank, path: path, folder: filepath.Dir(path)}
	w.names[rank].add(f.folder)
	w.known[id], w.files = f, append(w.files, f)
}

func (w *Watcher) measure() {
	for _, f := range w.files {
		f.measure()
	}
}

func (w *Watcher) read() {
	for _, f := range w.files {
		err := f.read(w.config.Store, func(tag string) (string, bool) {
			name := w.names[f.rank].name(f.folder, tag)
			_, logged := w.logged.Load(series{f.rank, name})
			return name, !logged
		})
		if err != nil && !f.complained {
			f.complained = true
			w.config.Notice(f.rank.Role, "some of TensorBoard's scalars may be missing: "+err.Error())
		}
	}
}
