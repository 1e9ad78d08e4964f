package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/worker/retention"
)

func retentionFlags(command *cobra.Command) *retention.Policy {
	flags, policy := command.Flags(), retention.Default
	flags.Var((*days.Value)(&policy.Logs), "keep-logs", "how long a job's log stays after its end, such as 12h, 90d, 2w or forever")
	flags.Var((*days.Value)(&policy.Metrics), "keep-metrics", "the same for its metrics")
	flags.Var((*days.Value)(&policy.Events), "keep-events", "the same for its events, and nodes'")
	flags.Var((*days.Value)(&policy.Code), "keep-code", "the same for its shipped code, which also stays while it has a checkpoint")
	flags.Var((*days.Value)(&policy.Audit), "keep-audit", "how long an entry of the audit trail stays")
	flags.Var((*logSize)(&policy.LogBytes), "max-log-size", "beyond this, a job's log keeps its start and its newest lines; or unlimited")
	flags.Var((*pointCount)(&policy.UsagePoints), "max-usage-points", "the same for each metric of what a job's ranks use")
	return &policy
}

const unlimited = "unlimited"

type logSize int64

func (s *logSize) Type() string   { return "size" }
func (s *logSize) String() string { return humanize.IBytes(uint64(*s)) }

func (s *logSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if text != unlimited && (err != nil || size < 1<<20 || size > math.MaxInt64) {
		return errors.New("must be a size from 1MiB, such as 10GiB, or " + unlimited)
	}
	*s = logSize(size)
	return nil
}

type pointCount int64

func (c *pointCount) Type() string   { return "number" }
func (c *pointCount) String() string { return fmt.Sprint(int64(*c)) }

func (c *pointCount) Set(text string) error {
	count, err := strconv.ParseInt(text, 10, 64)
	if text != unlimited && (err != nil || count < 10_000) {
		return errors.New("must be a number from 10000, or " + unlimited)
	}
	*c = pointCount(count)
	return nil
}
