package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rankyard/rankyard/internal/days"
	"github.com/rankyard/rankyard/worker/retention"
)

// retentionFlags returns what has been given. The rest stays as the database has it.
func retentionFlags(command *cobra.Command) func() retention.Changes {
	policy, values := retention.Default, map[string]*int64{}
	keep := func(name string, value *time.Duration, usage string) {
		command.Flags().Var(keepingTime{(*days.Value)(value)}, name, usage)
		values[name] = (*int64)(value)
	}
	keep("keep-logs", &policy.Logs, "how long a job's log stays after its end, such as 12h, 90d, 2w, 1y or forever; every --keep and --max flag is remembered")
	keep("keep-metrics", &policy.Metrics, "the same for its metrics")
	keep("keep-events", &policy.Events, "the same for its events, and nodes'")
	keep("keep-code", &policy.Code, "the same for its shipped code, which also stays while it has a checkpoint")
	keep("keep-audit", &policy.Audit, "how long an entry of the audit trail stays")
	command.Flags().Var((*logSize)(&policy.LogBytes), "max-log-size", "beyond this, a job's log keeps its start and its newest lines; or unlimited")
	command.Flags().Var((*pointCount)(&policy.UsagePoints), "max-usage-points", "the same for each metric of what a job's ranks use")
	values["max-log-size"], values["max-usage-points"] = &policy.LogBytes, &policy.UsagePoints
	return func() retention.Changes {
		changes := retention.Changes{}
		for name, value := range values {
			if command.Flags().Changed(name) {
				changes[name] = *value
			}
		}
		return changes
	}
}

type keepingTime struct{ *days.Value }

func (t keepingTime) Set(text string) error {
	if strings.HasSuffix(strings.ToLower(strings.TrimSpace(text)), "m") {
		return errors.New("m could mean months or minutes; give days or seconds, such as 180d")
	}
	return t.Value.Set(text)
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
