package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"

	"github.com/rankyard/rankyard/internal/bundle"
)

const maxJSONBytes = 1 << 20

// guard lets a request through only if openapi.yaml has its route, and it has the
// credential and the input that the route wants.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		e := &exchange{header: w.Header()}
		e.request = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
		input, err := s.findRoute(w, e.request)
		if err == nil {
			e.caller, err = s.authenticate(e.request, *cmp.Or(input.Route.Operation.Security, &s.definition.Security))
		}
		if err == nil {
			err = validate(w, input)
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		next.ServeHTTP(w, e.request)
	})
}

func (s *server) findRoute(w http.ResponseWriter, r *http.Request) (*openapi3filter.RequestValidationInput, error) {
	path := cmp.Or(r.URL.RawPath, r.URL.Path) // as chi routes
	for _, method := range []string{r.Method, http.MethodGet, http.MethodPost, http.MethodDelete} {
		match := chi.NewRouteContext()
		pattern := s.router.Find(match, method, path)
		item := s.definition.Paths.Value(pattern)
		if item == nil {
			continue
		}
		if method != r.Method {
			allowed := strings.Join(slices.Sorted(maps.Keys(item.Operations())), ", ")
			w.Header().Set("Allow", allowed)
			return nil, problemf(http.StatusMethodNotAllowed, "", "%s takes %s, not %s", pattern, allowed, r.Method)
		}
		parameters := map[string]string{}
		for i, name := range match.URLParams.Keys {
			parameters[name] = match.URLParams.Values[i]
		}
		route := &routers.Route{Spec: s.definition, Path: pattern, PathItem: item, Method: method, Operation: item.GetOperation(method)}
		return &openapi3filter.RequestValidationInput{Request: r, PathParams: parameters, Route: route}, nil
	}
	return nil, problemf(http.StatusNotFound, "", "there is no such route; /openapi.yaml lists them")
}

func validate(w http.ResponseWriter, input *openapi3filter.RequestValidationInput) error {
	r, body := input.Request, input.Route.Operation.RequestBody
	if err := checkParameters(input); err != nil {
		return err
	}
	limit := int64(maxJSONBytes)
	if body != nil && body.Value.Content["application/json"] == nil {
		limit = bundle.MaxBytes
	}
	r.Body = http.MaxBytesReader(w, r.Body, limit)
	input.Options = &openapi3filter.Options{
		SkipSettingDefaults: true,
		ExcludeRequestBody:  body != nil && body.Value.Extensions["x-checked-by-handler"] == true,
	}
	// The caller is known already, and kin-openapi would read the whole body to ask again.
	operation := *input.Route.Operation
	operation.Security = &openapi3.SecurityRequirements{}
	input.Route.Operation = &operation
	err := openapi3filter.ValidateRequest(r.Context(), input)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if refusal, ok := errors.AsType[*openapi3filter.RequestError](err); ok {
		return nameTheField(refusal)
	}
	return err
}

// checkParameters refuses a misspelt filter, which would otherwise select everything,
// and text that Postgres would.
func checkParameters(input *openapi3filter.RequestValidationInput) error {
	r, known := input.Request, slices.Concat(input.Route.PathItem.Parameters, input.Route.Operation.Parameters)
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return problemf(http.StatusBadRequest, "", "the query cannot be read: %v", err)
	}
	for name := range query {
		if strings.HasPrefix(input.Route.Path, "/api/") && known.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return invalid(name, "there is no such parameter")
		}
	}
	for _, parameter := range known {
		name := parameter.Value.Name
		inPath, _ := url.PathUnescape(input.PathParams[name])
		for _, value := range slices.Concat(query[name], r.Header.Values(name), []string{inPath}) {
			if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
				return invalid(name, "must be UTF-8 text")
			}
		}
	}
	return nil
}

func nameTheField(refusal *openapi3filter.RequestError) *problem {
	field, message := "", refusal.Reason
	if mismatch, ok := errors.AsType[*openapi3.SchemaError](refusal.Err); ok {
		field, message = strings.Join(mismatch.JSONPointer(), "."), mismatch.Reason
		if extra := unsupportedProperty.FindStringSubmatch(message); extra != nil {
			field = strings.TrimPrefix(field+"."+extra[1], ".")
		}
	} else if refusal.Err != nil {
		message = refusal.Err.Error()
	}
	if refusal.Parameter != nil {
		field = refusal.Parameter.Name
	}
	return invalid(field, message)
}

// kin-openapi names an unknown property only in its message.
var unsupportedProperty = regexp.MustCompile(`^property "(.*)" is unsupported$`)
