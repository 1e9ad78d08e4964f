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
	"time"
	"unicode/utf8"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"
)

// guard lets a request through only if openapi.yaml has its route, and it has the
// credential and the input that the route wants.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := s.admit(w, r, next); err != nil {
			s.refuse(w, r, err)
		}
	})
}

func (s *server) admit(w http.ResponseWriter, r *http.Request, next http.Handler) error {
	e := &exchange{request: r, header: w.Header()}
	input, err := s.findRoute(w, e)
	if err != nil {
		return err
	}
	leave, err := s.authenticate(e, input.Route.Operation)
	if err != nil {
		return err
	}
	defer leave()
	ctx := context.WithValue(r.Context(), exchangeKey{}, e)
	if e.caller.ID != 0 && r.Method == http.MethodGet { // a change is let finish, above all a token's own revocation
		var stop func()
		ctx, stop = s.Revocations.watch(ctx, e.hash)
		defer stop()
	}
	e.request = r.WithContext(ctx)
	input.Request = e.request
	return s.audit(w, e, input.Route, func(w http.ResponseWriter) {
		err := checkRole(e.caller, input.Route.Operation)
		if err == nil {
			err = validate(w, input)
		}
		if err != nil {
			s.refuse(w, r, err)
			return
		}
		next.ServeHTTP(w, e.request)
	})
}

// refuse does not wait for a body, as net/http would to use the connection again.
func (s *server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second)) // or else the connection has ended
	}
	s.fail(w, r, err)
}

func (s *server) findRoute(w http.ResponseWriter, e *exchange) (*openapi3filter.RequestValidationInput, error) {
	r := e.request
	path := cmp.Or(r.URL.RawPath, r.URL.Path) // as chi routes
	for _, method := range []string{r.Method, http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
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
		e.target = strings.Join(match.URLParams.Values, " ")
		route := &routers.Route{Spec: s.definition, Path: pattern, PathItem: item, Method: method, Operation: item.GetOperation(method)}
		return &openapi3filter.RequestValidationInput{PathParams: parameters, Route: route}, nil
	}
	return nil, problemf(http.StatusNotFound, "", "there is no such route; /openapi.yaml lists them")
}

func validate(w http.ResponseWriter, input *openapi3filter.RequestValidationInput) error {
	r, body := input.Request, input.Route.Operation.RequestBody
	if err := checkParameters(input); err != nil {
		return err
	}
	if err := boundBody(w, r, body); err != nil {
		return err
	}
	input.Options = &openapi3filter.Options{
		SkipSettingDefaults: true,
		ExcludeRequestBody:  body != nil && body.Value.Extensions["x-checked-by-handler"] == true,
	}
	// The caller is known already, and kin-openapi would read the whole body to ask again.
	operation := *input.Route.Operation
	operation.Security = &openapi3.SecurityRequirements{}
	input.Route.Operation = &operation
	err := openapi3filter.ValidateRequest(r.Context(), input)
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
