//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/job"
)

// As in package agents/spool, and about what its file takes for a line and for a sample.
const batchBytes, lineBytes, sampleBytes = 256 << 10, 200, 240

type happening int

const (
	printedLines happening = iota // one by each rank
	usageSample                   // of each rank
	loggedStep                    // a line and metrics, by the first rank
)

// spool remembers only what happened when, and makes up the records as they are read.
type spool struct {
	share   job.Share
	entries []entry
	size    int64
}

type entry struct {
	what               happening
	from, to, step, at int64
}

func (s *spool) add(what happening, step int64) {
	bytes := [...]int{printedLines: s.share.Ranks * lineBytes, usageSample: s.share.Ranks * sampleBytes, loggedStep: lineBytes + sampleBytes}[what]
	s.entries = append(s.entries, entry{what, s.size, s.size + int64(bytes), step, time.Now().UnixNano()})
	s.size += int64(bytes)
}

func (s *spool) read(offset int64) wire.Logs {
	logs := wire.Logs{From: offset, To: offset}
	first, _ := slices.BinarySearchFunc(s.entries, offset, func(e entry, offset int64) int { return cmp.Compare(e.from, offset) })
	for _, e := range s.entries[first:] {
		if logs.To-logs.From >= batchBytes {
			break
		}
		logs.To = e.to
		s.expand(e, &logs)
	}
	return logs
}

func (s *spool) expand(e entry, logs *wire.Logs) {
	at, loss := time.Unix(0, e.at), 8/math.Sqrt(float64(1+e.step))+rand.Float64()/10
	text := fmt.Sprintf("2026-01-01 00:00:00 INFO epoch 0 | step %8d | loss %.4f | lr 3.000e-04 | 41,280 tokens/s/GPU", e.step, loss)
	line := func(rank int, stream job.Stream) {
		logs.Lines = append(logs.Lines, job.LogLine{Role: s.share.Role, Rank: rank, Stream: stream, At: at, Text: text})
	}
	metrics := func(rank int, values map[string]job.Number) {
		logs.Metrics = append(logs.Metrics, job.Metrics{Role: s.share.Role, Rank: rank, Step: e.step, At: at, Values: values})
	}
	if e.what == loggedStep {
		line(0, job.Stderr)
		metrics(0, map[string]job.Number{"loss": job.Number(loss), "lr": 3e-4, "grad_norm": job.Number(share())})
		return
	}
	for rank := s.share.FirstRank; rank < s.share.FirstRank+s.share.Ranks; rank++ {
		if e.what == printedLines {
			line(rank, job.Stdout)
			continue
		}
		metrics(rank, map[string]job.Number{
			job.MetricCPU: job.Number(share()), job.MetricMemory: job.Number(rand.Int64N(64 << 30)),
			job.MetricGPU: job.Number(share()), job.MetricGPUMemory: job.Number(rand.Int64N(gpuMemory)),
		})
	}
}
