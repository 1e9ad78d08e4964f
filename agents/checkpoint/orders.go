//go:build linux

package checkpoint

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// wish is what users have asked for at one step.
type wish struct {
	save, stop bool
	yields     bool  // the stop is not for good
	saves      int   // the count of requests that it meets
	number     int64 // from the stop file, if it obeys that
}

// orderBook turns requests and the stop file into wishes.
type orderBook struct {
	mu        sync.Mutex // guards the rest
	obeyed    int        // requests to save
	peekedAt  int64      // the step whose wish a rank has been told; it will not change
	peeked    wish
	complaint string // the stop file's last content that made no sense
}

func (b *orderBook) peek(d *desk, step int64) wish {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.peekedAt != step {
		b.peekedAt, b.peeked = step, b.read(d, step)
	}
	return b.peeked
}

func (b *orderBook) take(d *desk, step int64) wish {
	b.mu.Lock()
	defer b.mu.Unlock()
	w := b.peeked
	if b.peekedAt != step {
		w = b.read(d, step)
	}
	b.peekedAt, b.peeked, b.obeyed = 0, wish{}, max(b.obeyed, w.saves)
	if w.number < 0 { // one that stops stays until its save is durable, so that a restart would obey it too
		resetStopFile(d, w.number)
	}
	return w
}

func (b *orderBook) read(d *desk, step int64) (w wish) {
	if step == 0 {
		return w
	}
	orders := d.attempt.currentOrders()
	number, text, valid := readStopFile(d)
	if !valid && text != b.complaint {
		b.complaint = text
		d.notice("the stop file %s should hold a step's number, not %.40q; it is ignored", d.settings.Load().StopFile, text)
	}
	if number != 0 && -step <= number && number <= step {
		w.number = number
	}
	w.stop, w.saves = orders.Stop || w.number > 0, orders.Saves
	if orders.Yield && !w.stop {
		w.stop, w.yields = true, true
	}
	w.save = w.stop || w.number < 0 || w.saves > b.obeyed
	return w
}

func readStopFile(d *desk) (number int64, text string, valid bool) {
	path := d.settings.Load().StopFile
	if path == "" {
		return 0, "", true
	}
	data, _ := os.ReadFile(path) // one that is missing holds nothing
	return parseStopFile(data)
}

// parseStopFile takes what any editor or shell writes, also on Windows.
func parseStopFile(data []byte) (number int64, text string, valid bool) {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if text = strings.TrimSpace(string(data)); text == "" {
		return 0, "", true
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, text, false
	}
	return number, text, true
}

// resetStopFile leaves a number alone that has been written since.
func resetStopFile(d *desk, obeyed int64) {
	if number, _, _ := readStopFile(d); number != obeyed {
		return
	}
	if err := os.WriteFile(d.settings.Load().StopFile, []byte("0"), 0o666); err != nil {
		d.notice("the stop file will be obeyed again, since it cannot be reset: %v", err)
	}
}

// createStopFile is a courtesy: a stop file that is missing holds 0 too.
func createStopFile(d *desk, path string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_, err = file.WriteString("0")
		err = errors.Join(err, file.Close())
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		d.notice("the stop file could not be made: %v", err)
	}
}
