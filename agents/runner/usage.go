//go:build linux

package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/runner/usage"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/wake"
)

// sampleUsage stores what the ranks use as metrics. Nothing waits for it, since it may be stuck in the kernel.
func (a *attempt) sampleUsage(ranks []*rank, started time.Time) {
	sampler := usage.NewSampler(started)
	for wake.Sleep(a.live, usage.Interval(time.Since(started))) {
		var living []usage.Rank
		for _, r := range ranks {
			if !r.gone.Load() {
				living = append(living, usage.Rank{RankID: r.RankID, PID: r.pid, GPUs: a.devicesOf(r.RankID)})
			}
		}
		var step int64
		if steps := a.progress.Load().Progress(time.Now()).Steps; steps != nil {
			step = steps.To
		}
		if records := sampler.Sample(living, a.node.GPUReadings(), step); a.live.Err() == nil {
			_, _ = a.spool.AppendMetrics(records) // on a full disk, the ranks' logs say so
		}
	}
}

// devicesOf returns the GPUs that assignGPUs has made a rank's own.
func (a *attempt) devicesOf(id job.RankID) []string {
	share := a.Shares[slices.IndexFunc(a.Shares, func(s job.Share) bool { return s.Role == id.Role })]
	localRank := id.Rank - share.FirstRank
	own := slices.Clone(share.GPUsOf(localRank))
	if chosen, picked := a.Spec.BaseEnv["CUDA_VISIBLE_DEVICES"]; picked {
		devices := strings.Split(chosen, ",")
		for i := range own {
			own[i] = devices[(localRank*len(own)+i)%len(devices)]
		}
	}
	slices.Sort(own)
	return slices.Compact(own)
}
