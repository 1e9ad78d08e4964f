package peer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// probesPerPatience is how many intervals of silence in a row make a peer unreachable.
const probesPerPatience = 8

var errSilent = errors.New("it has been silent")

// prober watches one host for as long as it has slow calls.
type prober struct {
	calls    map[*call]bool
	stop     context.CancelFunc
	answered atomic.Bool // since the last look
}

// interval is the time between probes, and how long a call lasts before it is watched.
func (t *transport) interval() time.Duration {
	return max(t.patience/probesPerPatience, time.Millisecond)
}

func (t *transport) watch(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.ended {
		return
	}
	host := c.request.URL.Host
	if t.probers[host] == nil {
		ctx, stop := context.WithCancel(context.Background())
		t.probers[host] = &prober{calls: map[*call]bool{}, stop: stop}
		go t.keepProbing(ctx, t.probers[host])
	}
	t.probers[host].calls[c] = true
}

func (t *transport) unwatch(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.ended = true
	host := c.request.URL.Host
	if p := t.probers[host]; p != nil {
		if delete(p.calls, c); len(p.calls) == 0 {
			p.stop()
			delete(t.probers, host)
		}
	}
}

// keepProbing counts ticks and not time, so that a pause of this process is not held against the peer.
func (t *transport) keepProbing(ctx context.Context, p *prober) {
	ticker := time.NewTicker(t.interval())
	defer ticker.Stop()
	for silent := 0; ; {
		t.mu.Lock()
		silent++
		if p.hasHeard() {
			silent = 0
		}
		var sample *http.Request
		for c := range p.calls {
			if sample = c.request; silent > probesPerPatience {
				c.cancel(fmt.Errorf("%w for %v", errSilent, t.patience))
			}
		}
		t.mu.Unlock()
		if sample != nil {
			go t.probe(ctx, p, sample)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *prober) hasHeard() bool {
	heard := p.answered.Swap(false)
	for c := range p.calls {
		heard = c.heard.Swap(false) || heard
	}
	return heard
}

// probe imitates a request, so that it is routed to the same Guard and meets the same secret.
func (t *transport) probe(ctx context.Context, p *prober, like *http.Request) {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	request := (&http.Request{Method: like.Method, URL: like.URL, Host: like.Host, Header: like.Header.Clone()}).WithContext(ctx)
	request.Header.Set(probeHeader, "1")
	expected := t.sign(request)
	if answer, err := t.fresh.RoundTrip(request); err == nil && verify(answer, expected) == nil {
		_ = answer.Body.Close()
		p.answered.Store(true)
	}
}
