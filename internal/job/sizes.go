package job

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Sizes beyond these are taken for typing mistakes.
const (
	MaxNodes        = 16384
	MaxRanksPerNode = 1024
	MaxGPUsPerRank  = 64
	MaxRoles        = 64
	MaxGrace        = Duration(24 * time.Hour)
)

// NodeRange is how many nodes a role runs on: at least Min, and up to Max if they are free.
type NodeRange struct{ Min, Max int }

// ParseNodeRange reads "4" or "1:4".
func ParseNodeRange(text string) (NodeRange, error) {
	low, high, isRange := strings.Cut(text, ":")
	if !isRange {
		high = low
	}
	least, lowErr := strconv.Atoi(strings.TrimSpace(low))
	most, highErr := strconv.Atoi(strings.TrimSpace(high))
	switch {
	case lowErr != nil || highErr != nil:
		return NodeRange{}, fmt.Errorf("must be a number of nodes or MIN:MAX, not %q", text)
	case least < 1 || most > MaxNodes:
		return NodeRange{}, fmt.Errorf("must be from 1 to %d, not %s", MaxNodes, text)
	case least > most:
		return NodeRange{}, fmt.Errorf("the minimum, %d, is above the maximum, %d", least, most)
	}
	return NodeRange{Min: least, Max: most}, nil
}

func (r NodeRange) String() string {
	if r.Min == r.Max {
		return strconv.Itoa(r.Min)
	}
	return fmt.Sprintf("%d:%d", r.Min, r.Max)
}

// MarshalJSON writes a number, or "MIN:MAX".
func (r NodeRange) MarshalJSON() ([]byte, error) { return numberOrString(r.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *NodeRange) UnmarshalJSON(data []byte) (err error) {
	*r, err = ParseNodeRange(unquoted(data))
	return err
}

// RankCount is how many ranks a role runs on each of its nodes: Exactly so many,
// or one Per device.
type RankCount struct {
	Exactly int
	Per     Device
}

// Device is one of torchrun's words for a count that depends on the node.
type Device string

// The devices that ranks can be counted by.
const (
	PerGPU      Device = "gpu"
	PerCPU      Device = "cpu"
	PerGPUOrCPU Device = "auto"
)

// ParseRankCount reads a number, "auto", "cpu" or "gpu".
func ParseRankCount(text string) (RankCount, error) {
	switch device := Device(text); device {
	case PerGPU, PerCPU, PerGPUOrCPU:
		return RankCount{Per: device}, nil
	}
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return RankCount{}, fmt.Errorf("must be a number of ranks, auto, cpu or gpu, not %q", text)
	}
	if count < 1 || count > MaxRanksPerNode {
		return RankCount{}, fmt.Errorf("must be from 1 to %d, not %d", MaxRanksPerNode, count)
	}
	return RankCount{Exactly: count}, nil
}

func (c RankCount) String() string {
	if c.Per != "" {
		return string(c.Per)
	}
	return strconv.Itoa(c.Exactly)
}

// MarshalJSON writes a number, or the device's word.
func (c RankCount) MarshalJSON() ([]byte, error) { return numberOrString(c.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *RankCount) UnmarshalJSON(data []byte) (err error) {
	*c, err = ParseRankCount(unquoted(data))
	return err
}

// Duration is a time.Duration that is written as "30s".
type Duration time.Duration

// ParseDuration reads "1m30s", or a bare number of seconds.
func ParseDuration(text string) (Duration, error) {
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if seconds, numberErr := strconv.ParseFloat(text, 64); numberErr == nil && math.Abs(seconds) < math.MaxInt32 {
		duration, err = time.Duration(seconds*float64(time.Second)), nil
	}
	if err != nil {
		return 0, fmt.Errorf("must be a duration such as 30s or 2m, not %q", text)
	}
	if duration < 0 {
		return 0, errors.New("must not be negative")
	}
	return Duration(duration), nil
}

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON writes a string such as "30s".
func (d Duration) MarshalJSON() ([]byte, error) { return strconv.AppendQuote(nil, d.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	*d, err = ParseDuration(unquoted(data))
	return err
}

func numberOrString(text string) []byte {
	if _, err := strconv.Atoi(text); err == nil {
		return []byte(text)
	}
	return strconv.AppendQuote(nil, text)
}

func unquoted(data []byte) string { return string(bytes.Trim(data, `"`)) }
