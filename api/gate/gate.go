// Package gate keeps one caller from taking a replica for itself. It refuses at once, and never queues.
package gate

import (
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

// Gate counts by credential, which is a Secret, by token, and by address.
type Gate[Secret comparable] struct {
	limits Limits

	mu        sync.Mutex // guards the rest
	proven    map[Secret]time.Time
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
func New[Secret comparable](limits Limits) *Gate[Secret] {
	return &Gate[Secret]{limits: limits, proven: map[Secret]time.Time{}, tokens: map[int64]*allowance{}, addresses: map[string]*allowance{}}
}

// MayCheck says whether a credential is worth a look in the database. One that has worked
// always is, so that a broken script does not lock out all others behind its proxy.
func (g *Gate[Secret]) MayCheck(secret Secret, address string, now time.Time) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, proven := g.proven[secret]; !proven && g.addresses[address] != nil && g.addresses[address].TokensAt(now) < 1 {
		return Refusal(fmt.Sprintf("%s has sent more than %d wrong credentials a second", address, g.limits.FailureRate))
	}
	return nil
}

// Failed counts a wrong credential.
func (g *Gate[Secret]) Failed(secret Secret, address string, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sweep(now)
	delete(g.proven, secret)
	allowanceIn(g.addresses, address, g.limits.FailureRate, g.limits.FailureBurst, now).AllowN(now, 1)
}

// Enter counts a request whose credential is right, until leave is called.
func (g *Gate[Secret]) Enter(secret Secret, token int64, now time.Time) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sweep(now)
	g.proven[secret] = now
	a := allowanceIn(g.tokens, token, g.limits.Rate, g.limits.Burst, now)
	if a.open >= g.limits.Open {
		return nil, Refusal(fmt.Sprintf("this token has %d requests or streams open already", a.open))
	}
	if !a.AllowN(now, 1) {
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
func (g *Gate[Secret]) sweep(now time.Time) {
	if now.Sub(g.sweptAt) < time.Minute {
		return
	}
	g.sweptAt = now
	idle := func(a *allowance) bool { return a.open == 0 && now.Sub(a.usedAt) > forgetAfter }
	maps.DeleteFunc(g.proven, func(_ Secret, at time.Time) bool { return now.Sub(at) > 24*time.Hour })
	maps.DeleteFunc(g.tokens, func(_ int64, a *allowance) bool { return idle(a) })
	maps.DeleteFunc(g.addresses, func(_ string, a *allowance) bool { return idle(a) })
}
