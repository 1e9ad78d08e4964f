// Package uplink is all of an agent's ways to the server: which replica, how that proves itself, and how the node does.
package uplink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rankyard/rankyard/internal/trust"
)

// How long a replica has to answer at all, before another is tried.
const handshakeTimeout = 5 * time.Second

// Config says whom to call, and as whom.
type Config struct {
	Servers     []string // the replicas' URLs, with no trailing slash
	Fingerprint trust.Fingerprint
	JoinToken   string // not needed once the node has joined
	Node        string
	Dir         string // where its credential is kept
}

// Link calls the server. It uses no proxy, since a node advertises its connection's own address.
type Link struct {
	config     Config
	http       *http.Client
	turn       atomic.Int64 // picks the replica
	credential atomic.Pointer[credential]

	// Only the goroutine that calls Connect uses these.
	joined    bool // as far as is known
	connected bool // at any time
}

// Open reads the node's credential, or makes the one that it is going to join with.
func Open(config Config) (*Link, error) {
	l := &Link{config: config, http: &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: handshakeTimeout}).DialContext,
		TLSClientConfig: config.Fingerprint.Client(), TLSHandshakeTimeout: handshakeTimeout, ResponseHeaderTimeout: 2 * handshakeTimeout,
	}}}
	return l, l.loadCredential()
}

// Server returns the URL of the replica whose turn it is.
func (l *Link) Server() string { return l.replica(0) }

func (l *Link) replica(ahead int) string {
	return l.config.Servers[(int(l.turn.Load())+ahead)%len(l.config.Servers)]
}

// MoveOn gives the next replica its turn.
func (l *Link) MoveOn() { l.turn.Add(1) }

// Get returns a successful answer.
func (l *Link) Get(ctx context.Context, path string) (*http.Response, error) {
	return l.call(ctx, http.MethodGet, path, l.secret(), nil)
}

// Drain has the node's restartable jobs save and move, and lets no others start on it.
func (l *Link) Drain(ctx context.Context, reason string) error {
	return l.tell(ctx, http.MethodPost, "/agent/v1/node/drain?"+url.Values{"reason": {reason}}.Encode(), l.secret(), nil)
}

// Leave removes the node from the cluster. Any job that is still on it goes on as if it were lost.
func (l *Link) Leave(ctx context.Context) error {
	if err := l.tell(ctx, http.MethodDelete, "/agent/v1/node", l.secret(), nil); !errors.Is(err, ErrRemoved) {
		return err
	}
	return nil
}

func (l *Link) tell(ctx context.Context, method, path, secret string, body []byte) error {
	response, err := l.call(ctx, method, path, secret, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (l *Link) call(ctx context.Context, method, path, secret string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.Server()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = headerWith(secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := l.http.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, trust.Explain(err)
	}
	return nil, complaintIn(response)
}

func headerWith(secret string) http.Header {
	return http.Header{"Authorization": {"Bearer " + secret}}
}

var (
	// ErrRefused is an answer that trying again will not change.
	ErrRefused = errors.New("this agent cannot connect")
	// ErrRemoved is the ErrRefused for a node that has been removed from the cluster.
	ErrRemoved = errors.New("the node has been removed")
)

// complaint is an answer that is no success.
type complaint struct {
	status int
	detail string
}

func (c complaint) Error() string { return c.detail }

// Is leaves out what a proxy may answer while no replica is behind it.
func (c complaint) Is(target error) bool {
	switch c.status {
	case http.StatusGone:
		return target == ErrRefused || target == ErrRemoved
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict:
		return target == ErrRefused
	default:
		return false
	}
}

func statusOf(err error) int {
	c, _ := errors.AsType[complaint](err)
	return c.status
}

// Lasts reports whether an error of Get's is the request's fault, so that trying again will not help.
func Lasts(err error) bool {
	status := statusOf(err)
	return status != 0 && status < http.StatusInternalServerError && status != http.StatusTooManyRequests
}

func complaintIn(response *http.Response) complaint {
	defer response.Body.Close()
	var problem struct{ Detail string }
	if json.NewDecoder(response.Body).Decode(&problem) == nil && problem.Detail != "" {
		return complaint{response.StatusCode, problem.Detail}
	}
	c := complaint{response.StatusCode, fmt.Sprintf("%s answered %s", response.Request.URL.Host, response.Status)}
	if c.status == http.StatusBadRequest && response.TLS == nil {
		c.detail += "; if it has TLS, start its URL with https://"
	}
	return c
}
