package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/api/gate"
	"github.com/rankyard/rankyard/api/openapi"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/store"
)

// problem is an error that is meant for the caller. Any other is only logged.
type problem struct {
	status int
	field  string
	detail string
	line   int // in a job file
}

func (p *problem) Error() string { return p.detail }

func problemf(status int, field, format string, args ...any) *problem {
	return &problem{status: status, field: field, detail: fmt.Sprintf(format, args...)}
}

// invalid says what is wrong with one field.
func invalid(field, message string) *problem {
	return &problem{status: http.StatusBadRequest, field: field, detail: (&job.FieldError{Field: field, Message: message}).Error()}
}

// missing words store.ErrNotFound for the caller, and passes any other error on.
func missing(err error, field, noun, name string) error {
	if errors.Is(err, store.ErrNotFound) {
		return problemf(http.StatusNotFound, field, "there is no %s %s", noun, name)
	}
	return err
}

// refuseInput answers a request that could not be read.
func (s *server) refuseInput(w http.ResponseWriter, r *http.Request, err error) {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
		err = problemf(http.StatusBadRequest, "", "%v", err)
	}
	s.fail(w, r, err)
}

// fail answers with an RFC 9457 problem document.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := s.explain(r, err)
	w.Header().Set("Content-Type", "application/problem+json")
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if p.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(p.status)
	_ = json.NewEncoder(w).Encode(openapi.Problem{
		Type: "about:blank", Title: http.StatusText(p.status), Status: p.status, Detail: p.detail, Field: unlessZero(p.field),
		Line: unlessZero(p.line),
	})
}

func (s *server) explain(r *http.Request, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if field, ok := errors.AsType[*job.FieldError](err); ok {
		p := invalid(field.Field, field.Message)
		p.line = field.Line
		return p
	}
	if refusal, ok := errors.AsType[store.Refusal](err); ok {
		return problemf(http.StatusConflict, "", "%s", refusal)
	}
	if refusal, ok := errors.AsType[gate.Refusal](err); ok {
		return problemf(http.StatusTooManyRequests, "", "%s", refusal)
	}
	if absence, ok := errors.AsType[store.Absence](err); ok {
		return problemf(http.StatusNotFound, "", "%s", absence)
	}
	if fault, ok := errors.AsType[*wire.Fault](err); ok {
		return problemf(statusOf(fault), "", "%s", fault)
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problemf(http.StatusRequestEntityTooLarge, "", "the body is larger than %s", humanize.IBytes(uint64(tooLarge.Limit)))
	}
	if r.Context().Err() != nil {
		return problemf(http.StatusServiceUnavailable, "", "the server is shutting down; try again")
	}
	if store.Unavailable(err) {
		return problemf(http.StatusServiceUnavailable, "", "the server cannot reach its database; try again")
	}
	s.Log.Error("a request failed", "method", r.Method, "route", routeOf(r), "error", err)
	return problemf(http.StatusInternalServerError, "", "the server failed; its log says why")
}
