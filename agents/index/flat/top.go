package flat

import (
	"math"
	"slices"
)

// order ranks hits. It is the factor, 1 or -1, that makes the better score the greater.
type order float32

func (m Metric) order() order {
	if m == L2 {
		return -1
	}
	return 1
}

// before is a total order: by score with NaN last, then by id.
func (o order) before(a, b Hit) bool {
	x, y := a.Score*float32(o), b.Score*float32(o)
	switch {
	case x > y:
		return true
	case x < y:
		return false
	case isNaN(x) != isNaN(y):
		return isNaN(y)
	}
	return a.ID < b.ID
}

func isNaN(v float32) bool { return v != v }

// top keeps the best cap(hits) hits. Once full, they are a heap with the worst at the root.
type top struct {
	order order
	hits  []Hit
}

func (t *top) full() bool { return len(t.hits) == cap(t.hits) }

// bound is the score to beat or tie. Until there is one it is NaN, than which nothing compares worse.
func (t *top) bound() float32 {
	if t.full() {
		return t.hits[0].Score
	}
	return float32(math.NaN())
}

// offer reports whether the score to beat may have changed.
func (t *top) offer(hit Hit) bool {
	if t.full() {
		if !t.order.before(hit, t.hits[0]) {
			return false
		}
		t.sink(0, hit)
		return true
	}
	t.hits = append(t.hits, hit)
	if !t.full() {
		return false
	}
	for i := len(t.hits)/2 - 1; i >= 0; i-- {
		t.sink(i, t.hits[i])
	}
	return true
}

func (t *top) sink(at int, hit Hit) {
	hits := t.hits
	for child := 2*at + 1; child < len(hits); at, child = child, 2*child+1 {
		if child+1 < len(hits) && t.order.before(hits[child], hits[child+1]) {
			child++
		}
		if !t.order.before(hit, hits[child]) {
			break
		}
		hits[at] = hits[child]
	}
	hits[at] = hit
}

func (t *top) sort() {
	slices.SortFunc(t.hits, func(a, b Hit) int {
		if t.order.before(a, b) {
			return -1
		}
		return 1
	})
}
