package torchstore

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
)

// table holds a store's keys, and who waits for which.
type table struct {
	mu      sync.Mutex // guards the rest, and the waiters' fields
	values  map[string]string
	queues  map[string][]string // none is empty
	waiters map[string]map[*waiter]bool
}

// waiter waits for keys to exist or, in a barrier, for one key's count.
type waiter struct {
	missing map[string]bool
	count   int64
	met     chan struct{}
}

const anyValue = math.MinInt64

func newTable() *table {
	return &table{values: map[string]string{}, queues: map[string][]string{}, waiters: map[string]map[*waiter]bool{}}
}

// set takes keys and values in turn.
func (t *table) set(pairs ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pair := range slices.Chunk(pairs, 2) {
		t.put(pair[0], pair[1])
	}
}

func (t *table) append(key, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.put(key, t.values[key]+value)
}

// compareSet returns the resulting value or, as PyTorch does, expected if the key stays absent.
func (t *table) compareSet(key, expected, desired string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	current, exists := t.values[key]
	switch {
	case current == expected:
		t.put(key, desired)
		return desired
	case exists:
		return current
	default:
		return expected
	}
}

func (t *table) get(keys []string) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	values := make([]string, len(keys))
	for i, key := range keys {
		var exists bool
		if values[i], exists = t.values[key]; !exists {
			return nil, fmt.Errorf("the key %q is not set", key)
		}
	}
	return values, nil
}

func (t *table) add(key string, amount int64) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.increase(key, amount)
}

func (t *table) delete(key string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := len(t.values)
	delete(t.values, key)
	return before - len(t.values)
}

func (t *table) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.values)
}

func (t *table) keys() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.values))
}

func (t *table) hasAll(keys []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(keys, t.lacks)
}

func (t *table) push(key, value string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queues[key] = append(t.queues[key], value)
	t.wake(key, anyValue)
}

func (t *table) pop(key string) (value string, lengthBefore int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[key]
	if len(queue) == 0 {
		return "", 0
	}
	if t.queues[key] = queue[1:]; len(queue) == 1 {
		delete(t.queues, key)
	}
	return queue[0], len(queue)
}

func (t *table) queueLength(key string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.queues[key])
}

func (t *table) await(keys []string) *waiter {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.enlist(anyValue, slices.DeleteFunc(keys, func(key string) bool { return !t.lacks(key) })...)
}

// arrive counts the caller in at a barrier.
func (t *table) arrive(key string, size int64) (*waiter, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.enlist(size, key)
	_, err := t.increase(key, 1)
	return w, err
}

func (t *table) withdraw(w *waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range w.missing {
		t.strike(w, key)
	}
}

// The methods below want mu held.

func (t *table) lacks(key string) bool {
	_, exists := t.values[key]
	return !exists && t.queues[key] == nil
}

func (t *table) put(key, value string) {
	t.values[key] = value
	t.wake(key, anyValue)
}

func (t *table) increase(key string, amount int64) (int64, error) {
	if value, exists := t.values[key]; exists {
		current, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("the key %q does not hold a number", key)
		}
		amount += current
	}
	t.values[key] = strconv.FormatInt(amount, 10)
	t.wake(key, amount)
	return amount, nil
}

func (t *table) enlist(count int64, keys ...string) *waiter {
	w := &waiter{missing: map[string]bool{}, count: count, met: make(chan struct{})}
	for _, key := range keys {
		if t.waiters[key] == nil {
			t.waiters[key] = map[*waiter]bool{}
		}
		t.waiters[key][w], w.missing[key] = true, true
	}
	if len(keys) == 0 {
		close(w.met)
	}
	return w
}

func (t *table) wake(key string, count int64) {
	for w := range t.waiters[key] {
		if count < w.count {
			continue
		}
		if t.strike(w, key); len(w.missing) == 0 {
			close(w.met)
		}
	}
}

func (t *table) strike(w *waiter, key string) {
	delete(w.missing, key)
	if delete(t.waiters[key], w); len(t.waiters[key]) == 0 {
		delete(t.waiters, key)
	}
}
