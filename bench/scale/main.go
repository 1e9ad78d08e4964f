//go:build linux

// Scale measures a real server and a real Postgres under simulated agents, and prints
// the tables of docs/benchmarks.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const ranksPerNode = 8

var parts = []string{"reads", "launch", "logs", "restart", "growth"}

// settings are the size of a run.
type settings struct {
	binary       string
	agents, jobs int
	window       time.Duration // for which a steady load is measured
	part         string        // empty for all
}

func (s settings) wants(part string) bool { return s.part == "" || s.part == part }

func main() {
	var s settings
	flag.StringVar(&s.binary, "binary", "bin/rankyard", "the program to measure")
	flag.IntVar(&s.agents, "agents", 1000, "simulated agents, with 8 GPUs each")
	flag.IntVar(&s.jobs, "jobs", 100_000, "ended jobs in the database, if reads are measured")
	flag.DurationVar(&s.window, "window", 16*time.Second, "for how long each steady load is measured")
	flag.StringVar(&s.part, "part", "", fmt.Sprint("run only one of ", parts))
	limit := flag.Duration("limit", 5*time.Minute, "give up after this long")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if s.part != "" && !slices.Contains(parts, s.part) {
		log.Fatalf("-part must be one of %v, not %q", parts, s.part)
	}
	if s.agents < 1 || s.jobs < 1 || s.window < time.Second {
		log.Fatal("-agents and -jobs must be at least 1, and -window at least 1s")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeoutCause(ctx, *limit, fmt.Errorf("the -limit of %s is up", *limit))
	err := run(ctx, s, os.Stdout)
	cancel()
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings, out io.Writer) error {
	if s.part != "growth" {
		if err := withCluster(ctx, s.binary, func(ctx context.Context, c *cluster) error { return measureTargets(ctx, c, s, out) }); err != nil {
			return err
		}
	}
	if s.wants("growth") {
		return measureGrowth(ctx, s, out)
	}
	return nil
}
