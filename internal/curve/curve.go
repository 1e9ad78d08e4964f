package curve

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Window is the part of an axis to draw.
type Window struct {
	Axis     Axis
	From, To float64
	Buckets  int
}

// Source is who has logged a point.
type Source struct {
	Role    string
	Rank    int // 0 where ranks are not told apart
	Attempt int
}

// Line is a source's points, either those that a later attempt has undone or the others.
type Line struct {
	Source
	Undone  bool
	Buckets []Stretch // along the axis, without the empty ones
}

type lineKey struct {
	Source
	undone bool
}

// Curve gathers stretches into lines.
type Curve struct {
	window     Window
	undoneFrom func(Source) (firstStep int64)
	buckets    map[lineKey]map[int]*Stretch
}

// New returns an empty curve. undoneFrom gives the first of a source's steps that was undone.
func New(window Window, undoneFrom func(Source) int64) *Curve {
	return &Curve{window: window, undoneFrom: undoneFrom, buckets: map[lineKey]map[int]*Stretch{}}
}

// Misses reports whether none of a stretch's points is in the window.
func (c *Curve) Misses(s Stretch) bool {
	from, to := s.Span(c.window.Axis)
	return to < c.window.From || from > c.window.To
}

// TakesWhole reports whether a stretch can stand for its points, none of which then moves by more than a bucket.
func (c *Curve) TakesWhole(source Source, s Stretch) bool {
	w, undone := c.window, c.undoneFrom(source)
	from, to := s.Span(w.Axis)
	return w.From <= from && to <= w.To && to-from <= 2*(w.To-w.From)/float64(w.Buckets) &&
		(s.FirstStep >= undone) == (s.LastStep >= undone)
}

// Add takes a point, or a stretch that the curve takes whole.
func (c *Curve) Add(source Source, s Stretch) {
	if c.Misses(s) {
		return
	}
	w, key := c.window, lineKey{source, s.FirstStep >= c.undoneFrom(source)}
	share := (s.Middle(w.Axis) - w.From) / max(w.To-w.From, math.SmallestNonzeroFloat64)
	number := min(int(share*float64(w.Buckets)), w.Buckets-1)
	buckets := c.buckets[key]
	if buckets == nil {
		buckets = map[int]*Stretch{}
		c.buckets[key] = buckets
	}
	if buckets[number] == nil {
		buckets[number] = &Stretch{}
	}
	buckets[number].Add(s)
}

// Lines returns the lines by role, rank and attempt, an attempt's undone one last.
func (c *Curve) Lines() (lines []Line) {
	for key, buckets := range c.buckets {
		line := Line{Source: key.Source, Undone: key.undone}
		for bucket := range maps.Values(buckets) {
			line.Buckets = append(line.Buckets, *bucket)
		}
		slices.SortFunc(line.Buckets, func(a, b Stretch) int { return cmp.Compare(a.Middle(c.window.Axis), b.Middle(c.window.Axis)) })
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), a.Rank-b.Rank, a.Attempt-b.Attempt, cmp.Compare(a.Buckets[0].FirstStep, b.Buckets[0].FirstStep))
	})
	return lines
}
