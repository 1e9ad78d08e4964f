package store

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/node"
)

// The leader reads these of every node twice a second, and so does each list, but they change far less often.
var (
	decodedFacts   decoded[node.Facts]
	decodedHolds   decoded[[]node.Hold]
	decodedLoads   decoded[*node.Load]
	decodedShares  decoded[[]job.Share]
	decodedReports decoded[job.Report]
)

const (
	decodedLast         = 3 * time.Second
	longestDecodedBytes = 8 << 10 // reports with stacks are rare, and would take much memory
)

// decoded remembers what JSON documents that were read of late decode to. They are
// known by their text, so none is ever stale. Readers share the values, and must not change them.
type decoded[T any] struct {
	mu            sync.Mutex // guards the rest
	recent, older map[string]decoding[T]
	turnedAt      time.Time
}

type decoding[T any] struct {
	text  string
	value T
}

// decode takes NULL for the zero value.
func (d *decoded[T]) decode(text []byte) (value T, err error) {
	if text == nil {
		return value, nil
	}
	if known, found := d.find(text); found {
		return known.value, nil
	}
	var fresh decoding[T]
	if err = json.Unmarshal(text, &fresh.value); err == nil && len(text) <= longestDecodedBytes {
		fresh.text = string(text)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.recent[fresh.text] = fresh
	}
	return fresh.value, err
}

func (d *decoded[T]) find(text []byte) (known decoding[T], found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.turnedAt) > decodedLast {
		d.older, d.recent, d.turnedAt = d.recent, map[string]decoding[T]{}, time.Now()
	}
	if known, found = d.recent[string(text)]; !found {
		if known, found = d.older[string(text)]; found {
			d.recent[known.text] = known
		}
	}
	return known, found
}

// into returns a target for Scan.
func (d *decoded[T]) into(value *T) scanBytes {
	return func(text []byte) (err error) {
		*value, err = d.decode(text)
		return err
	}
}

// scanBytes is a pgtype.BytesScanner.
type scanBytes func([]byte) error

func (scan scanBytes) ScanBytes(text []byte) error { return scan(text) }
