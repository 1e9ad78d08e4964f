//go:build linux

package agents

import (
	"context"
	"encoding/json"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/agents/wire"
)

// locate asks the server where paths are, and leaves the answers in s.located.
func (s *supervisor) locate(ctx context.Context, paths []string) {
	for _, path := range paths {
		if s.locating[path] {
			continue
		}
		s.locating[path] = true
		s.agent.running.Go(func() {
			select {
			case s.located <- s.agent.whereabouts(ctx, s.jobID, path):
			case <-s.gone:
			}
		})
	}
}

// whereabouts keeps trying for as long as the fault is the server's or the network's.
func (a *agent) whereabouts(ctx context.Context, jobID, path string) wire.Whereabouts {
	query := url.Values{"job": {jobID}, "path": {path}}
	found, err := backoff.Retry(ctx, func() (found wire.Whereabouts, err error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		response, err := a.link.Get(ctx, "/agent/v1/whereabouts?"+query.Encode())
		if uplink.Lasts(err) {
			return found, backoff.Permanent(err)
		} else if err != nil {
			return found, err
		}
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&found)
		return found, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(0))
	if found.Path = path; err != nil {
		found.Error = err.Error()
	}
	return found
}
