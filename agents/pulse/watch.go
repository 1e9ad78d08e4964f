package pulse

import (
	"context"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	mostWatched = 4
	// Silence is counted in intervals that this runner has lived through, so one that was itself stopped accuses nobody.
	silentAfter  = 16
	refusedAfter = 4
)

// Watch listens to a few of the peers until ctx ends. It calls heard, on any goroutine, at first
// and when one falls silent or is heard again, and now and then while the silence lasts.
func (s *Station) Watch(ctx context.Context, peers []Peer, self int, heard func(name string, silence job.Silence)) {
	each(following(peers, self, mostWatched), func(p Peer) {
		s.watch(ctx, p, func(silence job.Silence) { heard(p.Name, silence) })
	})
}

func (s *Station) watch(ctx context.Context, p Peer, heard func(job.Silence)) {
	var told job.Silence
	heard(told)
	answers, asking := make(chan error, 1), false
	for silent, refusals := 0, 0; wake.Sleep(ctx, s.config.Interval); {
		silent++
		select {
		case err := <-answers:
			if asking, refusals = false, refusals+1; err == nil {
				silent, refusals = 0, 0
			} else if rootOf(err) != syscall.ECONNREFUSED.Error() {
				refusals = 0
			}
		default:
		}
		if !asking {
			asking = true
			go func() { answers <- s.ping(ctx, p) }()
		}
		var now job.Silence
		if dead := refusals >= refusedAfter; dead || silent >= silentAfter {
			now = job.Silence{For: time.Duration(silent-silent%refusedAfter) * s.config.Interval, Dead: dead}
		}
		if now != told {
			told = now
			heard(now)
		}
	}
}

// ping gives up in time to try a new connection before the peer counts as silent.
func (s *Station) ping(ctx context.Context, p Peer) error {
	ctx, cancel := context.WithTimeout(ctx, silentAfter/3*s.config.Interval)
	defer cancel()
	_, err := s.ask(ctx, p, "/time")
	return err
}
