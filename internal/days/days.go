// Package days reads and writes spans of time that are too long to count in hours.
package days

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

const longest = 100 * 365 * Day

// Parse takes 90d, 2w, 1y, or whatever time.ParseDuration does. It returns 0 for "forever" and "never".
func Parse(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "forever" || text == "never" {
		return 0, nil
	}
	span, err := time.ParseDuration(text)
	for suffix, unit := range map[string]time.Duration{"d": Day, "w": 7 * Day, "y": 365 * Day} {
		if number, has := strings.CutSuffix(text, suffix); has {
			var count float64
			count, err = strconv.ParseFloat(number, 64)
			span = time.Duration(min(count*float64(unit), float64(longest+Day)))
		}
	}
	if err != nil || span < time.Second || span > longest {
		return 0, fmt.Errorf("%q is not a time from 1s to 100 years, such as 12h, 90d or 2w, nor forever", text)
	}
	return span, nil
}

// Value is a flag that Parse reads.
type Value time.Duration

// Set implements pflag.Value.
func (v *Value) Set(text string) error {
	span, err := Parse(text)
	*v = Value(span)
	return err
}

// Type implements pflag.Value.
func (Value) Type() string { return "time" }

// String writes what Parse reads.
func (v Value) String() string {
	switch span := time.Duration(v); {
	case span == 0:
		return "forever"
	case span%Day == 0:
		return fmt.Sprintf("%dd", span/Day)
	case span%time.Hour == 0:
		return fmt.Sprintf("%dh", span/time.Hour)
	default:
		return span.String()
	}
}
