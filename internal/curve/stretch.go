// Package curve reduces a metric's points to as many buckets as a chart can draw, without losing a spike.
package curve

import (
	"math"
	"time"
)

// Stretch sums up some points.
type Stretch struct {
	FirstStep, LastStep int64 // the least and the greatest, as for times
	FirstAt, LastAt     time.Time
	Points, Finite      int
	Mean, Low, High     float64 // of the finite values
}

// Point returns the stretch of one point.
func Point(step int64, at time.Time, value float64) Stretch {
	s := Stretch{FirstStep: step, LastStep: step, FirstAt: at, LastAt: at, Points: 1}
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		s.Finite, s.Mean, s.Low, s.High = 1, value, value, value
	}
	return s
}

// Add takes in another stretch.
func (s *Stretch) Add(other Stretch) {
	if s.Points == 0 {
		*s = other
		return
	}
	s.FirstStep, s.LastStep = min(s.FirstStep, other.FirstStep), max(s.LastStep, other.LastStep)
	if other.FirstAt.Before(s.FirstAt) {
		s.FirstAt = other.FirstAt
	}
	if other.LastAt.After(s.LastAt) {
		s.LastAt = other.LastAt
	}
	switch {
	case s.Finite == 0:
		s.Mean, s.Low, s.High = other.Mean, other.Low, other.High
	case other.Finite > 0:
		share := float64(other.Finite) / float64(s.Finite+other.Finite) // a sum could overflow
		s.Low, s.High = min(s.Low, other.Low), max(s.High, other.High)
		s.Mean = min(max(s.Mean*(1-share)+other.Mean*share, s.Low), s.High)
	}
	s.Points, s.Finite = s.Points+other.Points, s.Finite+other.Finite
}

// Axis is what points are laid out by.
type Axis string

// The axes.
const (
	Steps Axis = "step"
	Time  Axis = "time" // in seconds since 1970
)

// Span returns where on an axis a stretch begins and ends.
func (s Stretch) Span(axis Axis) (from, to float64) {
	if axis == Time {
		return float64(s.FirstAt.UnixMicro()) / 1e6, float64(s.LastAt.UnixMicro()) / 1e6
	}
	return float64(s.FirstStep), float64(s.LastStep)
}

// Middle returns where on an axis a stretch is drawn.
func (s Stretch) Middle(axis Axis) float64 {
	from, to := s.Span(axis)
	return (from + to) / 2
}
