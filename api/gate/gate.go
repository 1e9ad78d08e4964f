// Package gate keeps one caller from taking a replica for itself.
package gate

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits hold for each replica.
type Limits struct {
	Connections int // in all

	Rate, Burst int // of one token's requests: in a second, and at once after a pause
	Open        int // one token's requests under way, streams among them

	FailureRate, FailureBurst int // of one address's requests with a wrong credential
}

// Defaults are far above what the dashboard and the command line need.
var Defaults = Limits{Connections: 20_000, Rate: 500, Burst: 5000, Open: 500, FailureRate: 10, FailureBurst: 200}

// Refusal is a limit that has been reached.
type Refusal string

func (r Refusal) Error() string { return string(r) }

const forgetAfter = 10 * time.Minute

// Gate counts by token and by address.
type Gate struct {
	limits   Limits
	suspects chan struct{} // a place for each check under way for an address that is over its limit

	mu        sync.Mutex // guards the rest
	tokens    map[int64]*allowance
	addresses map[string]*allowance
	sweptAt   time.Time
}

type allowance struct {
	*rate.Limiter
	open   int
	usedAt time.Time
}

// New returns a gate that has seen nobody.
func New(limits Limits) *Gate {
	return &Gate{limits: limits, suspects: make(chan struct{}, 2), tokens: map[int64]*allowance{}, addresses: map[string]*allowance{}}
}

// Check has a credential looked up, and returns a Refusal if that is one wrong one too many. A right one always
// passes, since everybody behind a proxy has one address; but a flood gets only two of the database's connections.
func (g *Gate) Check(ctx context.Context, address string, isWrong func() bool) error {
	g.mu.Lock()
	suspect := g.addresses[address] != nil && g.addresses[address].Tokens() < 1
	g.mu.Unlock()
	if suspect {
		select {
		case g.suspects <- struct{}{}:
			defer func() { <-g.suspects }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if !isWrong() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.sweep(now)
	if !allowanceIn(g.addresses, address, g.limits.FailureRate, g.limits.FailureBurst, now).Allow() {
		return Refusal(fmt.Sprintf("the credential is wrong, and %s has sent more than %d such in a second", address, g.limits.FailureRate))
	}
	return nil
}

// Enter counts a request whose credential is right, until leave is called.
func (g *Gate) Enter(token int64) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.sweep(now)
	a := allowanceIn(g.tokens, token, g.limits.Rate, g.limits.Burst, now)
	if a.open >= g.limits.Open {
		return nil, Refusal(fmt.Sprintf("this token has %d requests or streams open already", a.open))
	}
	if !a.Allow() {
		return nil, Refusal(fmt.Sprintf("this token has made more than %d requests a second", g.limits.Rate))
	}
	a.open++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		a.open--
	}, nil
}

func allowanceIn[Key comparable](all map[Key]*allowance, key Key, perSecond, burst int, now time.Time) *allowance {
	if all[key] == nil {
		all[key] = &allowance{Limiter: rate.NewLimiter(rate.Limit(perSecond), burst)}
	}
	all[key].usedAt = now
	return all[key]
}

// sweep wants mu held.
func (g *Gate) sweep(now time.Time) {
	if now.Sub(g.sweptAt) < time.Minute {
		return
	}
	g.sweptAt = now
	idle := func(a *allowance) bool { return a.open == 0 && now.Sub(a.usedAt) > forgetAfter }
	maps.DeleteFunc(g.tokens, func(_ int64, a *allowance) bool { return idle(a) })
	maps.DeleteFunc(g.addresses, func(_ string, a *allowance) bool { return idle(a) })
}
