// Package client calls the REST API. Its methods and models are generated from
// openapi.yaml; Connect, Decode, All and Follow make them pleasant to use:
//
//	api, err := client.Connect(url, token)
//	job, err := client.Decode[client.Job](api.GetJob(ctx, id))
package client

//go:generate oapi-codegen -config codegen.yaml ../../openapi.yaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rankyard/rankyard/internal/trust"
)

// Connect returns a client whose methods give a *Problem for every answer but a success.
func Connect(server, token string) (*Client, error) { return ConnectTo([]string{server}, token, "") }

// ConnectTo is Connect for replicas, of which it uses whichever answers, and for a generated certificate.
func ConnectTo(replicas []string, token string, fingerprint trust.Fingerprint) (*Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	transport.TLSClientConfig, transport.TLSHandshakeTimeout, transport.ForceAttemptHTTP2 = fingerprint.Client(), dialTimeout, false
	transport.ResponseHeaderTimeout = time.Minute
	transport.MaxIdleConnsPerHost = 16 // files are fetched several at a time
	d := &doer{http: &http.Client{Transport: transport}, token: token, fingerprint: fingerprint}
	for _, replica := range replicas {
		d.replicas = append(d.replicas, strings.TrimRight(replica, "/"))
	}
	return NewClient(d.replicas[0], WithHTTPClient(d))
}

// ErrUnreachable is wrapped by the error of a request that got no answer.
var ErrUnreachable = errors.New("cannot reach the server")

func problemIn(response *http.Response, host string) *Problem {
	defer response.Body.Close()
	problem := &Problem{}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(problem) != nil || problem.Detail == "" {
		problem.Detail = fmt.Sprintf("%s answered %s", host, response.Status) // a proxy, or not Rankyard
		if response.StatusCode == http.StatusBadRequest && response.TLS == nil {
			problem.Detail += "; if it has TLS, start its URL with https://"
		}
	}
	problem.Status = response.StatusCode
	return problem
}

func (p *Problem) Error() string { return p.Detail }

// StatusOf returns the HTTP status behind an error, or 0.
func StatusOf(err error) int {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Status
	}
	return 0
}

// Temporary reports whether the same request may succeed later.
func Temporary(err error) bool {
	return errors.Is(err, ErrUnreachable) || StatusOf(err) > http.StatusInternalServerError || StatusOf(err) == http.StatusTooManyRequests
}

// Decode reads the JSON that a method answered with.
func Decode[T any](response *http.Response, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return value, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("the answer from %s is not Rankyard's: %w", response.Request.URL.Host, err)
	}
	return value, nil
}

// Discard is Decode for an answer that is not needed.
func Discard(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, response.Body) // lets the connection be used again
	return response.Body.Close()
}

// Page is the answer of any list.
type Page[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"next_cursor"`
}

// EachPage calls visit with a list's pages, until there are no more or it returns false.
func EachPage[T any](list func(cursor *string) (*http.Response, error), visit func([]T) bool) error {
	for cursor := (*string)(nil); ; {
		page, err := Decode[Page[T]](list(cursor))
		if err != nil || !visit(page.Items) || page.NextCursor == nil {
			return err
		}
		cursor = page.NextCursor
	}
}

// All returns the items of all of a list's pages.
func All[T any](list func(cursor *string) (*http.Response, error)) ([]T, error) {
	all := []T{}
	err := EachPage(list, func(items []T) bool {
		all = append(all, items...)
		return true
	})
	return all, err
}
