package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/rankyard/rankyard/internal/bundle"
)

const (
	maxJSONBytes = 1 << 20
	maxJSONDepth = 16
	jsonPatience = 30 * time.Second
	filePatience = time.Hour
)

// boundBody refuses a body that is too large, too deep or too slow. A file is left for the handler to read.
func boundBody(w http.ResponseWriter, r *http.Request, described *openapi3.RequestBodyRef) error {
	if r.ContentLength == 0 {
		return nil
	}
	isFile := described != nil && described.Value.Content["application/json"] == nil
	limit, patience := int64(maxJSONBytes), jsonPatience
	if isFile {
		limit, patience = bundle.MaxBytes, filePatience
	}
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	controller := http.NewResponseController(w)
	if err := controller.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if r.Body = http.MaxBytesReader(w, r.Body, limit); isFile {
		return nil
	}
	body, err := io.ReadAll(r.Body)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problemf(http.StatusRequestTimeout, "", "the body did not arrive within %s", patience)
	case err != nil:
		return problemf(http.StatusBadRequest, "", "the body cannot be read: %v", err)
	case nestsTooDeeply(body):
		return problemf(http.StatusBadRequest, "", "the body is nested too deeply, by more than %d levels", maxJSONDepth)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return controller.SetReadDeadline(time.Time{})
}

// nestsTooDeeply leaves any other fault to whoever reads the body next.
func nestsTooDeeply(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for depth := 0; depth <= maxJSONDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return false
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return true
}
