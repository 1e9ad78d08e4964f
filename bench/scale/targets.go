//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"time"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	launchTarget  = 5 * time.Second
	restartTarget = 15 * time.Second
	readTarget    = 100 * time.Millisecond
	linesTarget   = 50_000 // a second
	memoryTarget  = 1 << 30

	// For 1,000 agents this is 60,000 lines a second: to offer just the target could never show more.
	linesPerRankAndSecond = 7.5
)

// trial takes one cluster through all the targets.
type trial struct {
	*cluster
	settings
	table
	wide                     string // the job on all nodes
	ordinaryReads, wideReads latencies
}

func measureTargets(ctx context.Context, c *cluster, s settings, out io.Writer) error {
	t := &trial{cluster: c, settings: s}
	if err := c.grow(ctx, s.agents); err != nil {
		return err
	}
	t.table = newTable(out, "With "+whole(s.agents)+" agents", "Measured", "Target")
	for _, step := range []struct {
		wanted bool
		take   func(context.Context) error
	}{
		{s.wants("reads"), t.readHistory},
		{true, t.launchWideJob},
		{s.wants("reads"), t.readBesideWideJob},
		{s.wants("logs"), t.storeLogs},
		{s.wants("restart"), t.restartServer},
		{true, t.finish},
	} {
		if !step.wanted {
			continue
		}
		if err := step.take(ctx); err != nil {
			return err
		}
	}
	if s.wants("reads") {
		printReads(out, t.ordinaryReads, t.wideReads)
	}
	return nil
}

func (t *trial) readHistory(ctx context.Context) (err error) {
	if err := t.fillHistory(ctx, t.jobs); err != nil {
		return err
	}
	log.Print("reads")
	running := make([]string, max(t.settings.agents/50, 1))
	for i := range running {
		if running[i], _, err = t.launch(ctx, fmt.Sprint("small-", i), min(t.settings.agents, 4)); err != nil {
			return err
		}
	}
	if t.ordinaryReads, err = t.measureReads(ctx, t.settings, running); err != nil {
		return err
	}
	t.readsRow(fmt.Sprintf("Reads, with %s jobs stored and %d small ones running", whole(t.jobs), len(running)), t.ordinaryReads, anyRead)
	return t.cancel(ctx, running...)
}

func (t *trial) readsRow(name string, l latencies, which func(string) bool) {
	slow := l.percentile(99, which)
	t.row(name, fmt.Sprintf("%s at the 99th percentile, %s at the median", span(slow), span(l.percentile(50, which))), verdict(span(readTarget), slow < readTarget))
}

func (t *trial) launchWideJob(ctx context.Context) (err error) {
	log.Print("a job on all nodes")
	var took time.Duration
	if t.wide, took, err = t.launch(ctx, "wide", t.settings.agents); err != nil {
		return err
	}
	t.row(fmt.Sprintf("A job of %s ranks, from submission to running", whole(t.settings.agents*ranksPerNode)), span(took), verdict("5 s", took <= launchTarget))
	return t.checkRunning(ctx, t.wide)
}

func (t *trial) readBesideWideJob(ctx context.Context) (err error) {
	log.Print("reads beside it")
	wake.Sleep(ctx, progressInterval) // until its nodes all report
	if t.wideReads, err = t.measureReads(ctx, t.settings, []string{t.wide}); err != nil {
		return err
	}
	t.readsRow("Other reads while that job runs", t.wideReads, func(name string) bool { return !ofRunningJob(name) })
	t.readsRow("Reads of that job", t.wideReads, ofRunningJob)
	return nil
}

func (t *trial) storeLogs(ctx context.Context) error {
	log.Print("logs")
	linesPerRank := int(linesPerRankAndSecond * t.window.Seconds())
	steady, err := t.measureLogs(ctx, t.wide, linesPerRank, t.window)
	if err != nil {
		return err
	}
	t.row(fmt.Sprintf("Log lines stored, of %s a second for %s", whole(int(float64(steady.lines)/t.window.Seconds())), span(t.window)),
		steady.String(), verdict(whole(linesTarget), steady.perSecond() >= linesTarget))
	log.Print("a backlog")
	backlog, err := t.measureLogs(ctx, t.wide, batchBytes/lineBytes/ranksPerNode, 0)
	if err != nil {
		return err
	}
	t.row("Log lines stored, when all nodes send a full batch at once",
		backlog.String(), verdict(whole(linesTarget), backlog.perSecond() >= linesTarget))
	return nil
}

func (t *trial) restartServer(ctx context.Context) error {
	log.Print("a restart")
	killed := time.Now()
	t.server.kill()
	if err := t.server.start(); err != nil {
		return err
	}
	if err := t.awaitAgents(ctx, "to come back", func(a *agent) bool { return a.acceptedAt.Load().After(killed) }); err != nil {
		return err
	}
	took := time.Since(killed)
	nodes, err := t.api.AllNodes(ctx)
	if err != nil {
		return err
	}
	back := slices.DeleteFunc(nodes, func(n client.Node) bool { return n.State != client.NodeStateReady || n.ConnectedAt.Before(killed) })
	if len(back) != t.settings.agents {
		return fmt.Errorf("all agents are back, but the server lists %d", len(back))
	}
	t.row("All agents back after the server is killed under that job", span(took), verdict("15 s", took <= restartTarget))
	return nil
}

func (t *trial) finish(ctx context.Context) error {
	log.Print("the end of that job")
	if err := t.checkRunning(ctx, t.wide); err != nil {
		return err
	}
	began := time.Now()
	if err := t.cancel(ctx, t.wide); err != nil {
		return err
	}
	t.row("That job, from cancelling until all nodes have dropped it", span(time.Since(began)), "")
	unplanned := t.hangUps()
	if t.wants("restart") {
		unplanned -= t.settings.agents
	}
	t.row("Connections lost, apart from any restart", whole(unplanned), "")
	peak, err := t.server.peakMemory()
	t.row("The server's peak memory", fmt.Sprint(peak>>20, " MiB"), verdict("1 GiB", peak < memoryTarget))
	return err
}
