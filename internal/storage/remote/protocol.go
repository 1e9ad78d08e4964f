// Package remote uses another machine's store over HTTP.
//
// A request's query has the location ("at"), the operation ("op") and its arguments. The package
// checks no credentials: its handler belongs behind something that does.
package remote

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"syscall"
)

const (
	opPut        = "put"
	opCreate     = "create"
	opGet        = "get"
	opRead       = "read"
	opList       = "list"
	opDelete     = "delete"
	opUnfinished = "unfinished" // a function cannot travel, so Sweep first asks what there is to choose from
	opSweep      = "sweep"
)

// errorField is a header, or a trailer if the answer had begun. Only it speaks of the file: a
// status alone may come from a router or a proxy.
const errorField = "Rankyard-Storage-Error"

// maxMessage keeps an escaped message within the 4 KiB that net/http allows trailers.
const maxMessage = 1200

// kinds are the errors that keep their identity on the way.
var kinds = []struct {
	name   string
	err    error
	status int
}{
	{"not-exist", fs.ErrNotExist, http.StatusNotFound},
	{"exist", fs.ErrExist, http.StatusConflict},
	{"short", io.ErrUnexpectedEOF, http.StatusRequestedRangeNotSatisfiable},
	{"invalid", fs.ErrInvalid, http.StatusBadRequest},
	{"permission", fs.ErrPermission, http.StatusForbidden},
	{"full", syscall.ENOSPC, http.StatusInsufficientStorage},
}

func encodeError(err error) (field string, status int) {
	message := err.Error()
	values := url.Values{"message": {message[max(0, len(message)-maxMessage):]}} // the cause is at the end
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			values.Set("kind", kind.name)
			return values.Encode(), kind.status
		}
	}
	return values.Encode(), http.StatusInternalServerError
}

// storeError is what the other machine's store returned.
type storeError struct {
	message string
	kind    error
}

func (e storeError) Error() string { return e.message }
func (e storeError) Unwrap() error { return e.kind }

func decodeError(field, host string) error {
	values, _ := url.ParseQuery(field)
	decoded := storeError{message: "on " + host + ": " + values.Get("message")}
	for _, kind := range kinds {
		if kind.name == values.Get("kind") {
			decoded.kind = kind.err
		}
	}
	return decoded
}
