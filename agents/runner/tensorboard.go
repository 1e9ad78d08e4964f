//go:build linux

package runner

import (
	"github.com/rankyard/rankyard/agents/runner/tensorboard"
	"github.com/rankyard/rankyard/internal/job"
)

// watchEventFiles comes before the data plane's start, so that the watcher is closed after it and knows all that ry.log has sent.
func (a *attempt) watchEventFiles() {
	config := tensorboard.Config{
		Dir: a.state.Attempt(a.Attempt), SDK: a.sdkPath, Interpreters: a.interpreters.PIDs, Notice: a.news.Notice,
		Store: func(records []job.Metrics) { _, _ = a.spool.AppendMetrics(records) }, // on a full disk, the ranks' logs say so
	}
	for _, share := range a.Shares {
		for localRank := range share.Ranks {
			config.Ranks = append(config.Ranks, job.RankID{Role: share.Role, Rank: share.FirstRank + localRank})
		}
	}
	a.eventFiles = tensorboard.Start(config)
	a.held = append(a.held, a.eventFiles)
}
