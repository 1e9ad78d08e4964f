package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

// Store returns the store that the Handler at url opens for a location.
func Store(client *http.Client, url string, at storage.Location) storage.Store {
	return &store{client: client, url: url, at: at}
}

type store struct {
	client *http.Client
	url    string
	at     storage.Location
}

// call is one request. The handler's store checks its name.
type call struct {
	method, op, name string
	numbers          map[string]int64
	body             io.Reader
	prepare          func(*http.Request)
	receive          func(body io.Reader) error
}

func (s *store) Put(ctx context.Context, name string, content storage.Content) error {
	size := content.Size()
	var loans []*transfer.Loan
	lend := func() io.ReadCloser {
		loan := transfer.Lend(content.Section(0, size), size)
		loans = append(loans, loan)
		return io.NopCloser(loan)
	}
	put := call{method: http.MethodPut, op: opPut, name: name, prepare: func(r *http.Request) {
		if size > 0 {
			r.Body, r.ContentLength = lend(), size
			r.GetBody = func() (io.ReadCloser, error) { return lend(), nil }
		}
	}}
	err := s.do(ctx, put)
	for _, loan := range loans {
		if failure := loan.Recall(); failure != nil && err != nil {
			err = s.errorOf(put, failure)
		}
	}
	return err
}

func (s *store) Create(ctx context.Context, name string, data []byte) error {
	// A body that cannot be replayed, since a second try would find the first one's file and lose to it.
	loan := transfer.Lend(bytes.NewReader(data), int64(len(data)))
	defer loan.Recall() //nolint:errcheck // reading memory cannot fail
	return s.do(ctx, call{method: http.MethodPost, op: opCreate, name: name, body: loan})
}

func (s *store) Get(ctx context.Context, name string) ([]byte, error) {
	var data []byte
	err := s.do(ctx, call{method: http.MethodGet, op: opGet, name: name, receive: func(body io.Reader) (err error) {
		data, err = io.ReadAll(body)
		return err
	}})
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (s *store) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return s.do(ctx, call{
		method: http.MethodGet, op: opRead, name: name,
		numbers: map[string]int64{"offset": offset, "length": int64(len(p))},
		receive: func(body io.Reader) error {
			_, err := io.ReadFull(body, p)
			return err
		},
	})
}

func (s *store) List(ctx context.Context, dir string, depth int) ([]storage.File, error) {
	var files []storage.File
	err := s.do(ctx, call{method: http.MethodGet, op: opList, name: dir, numbers: downTo(depth), receive: into(&files)})
	return files, err
}

func (s *store) Delete(ctx context.Context, name string) error {
	return s.do(ctx, call{method: http.MethodDelete, op: opDelete, name: name})
}

func (s *store) Sweep(ctx context.Context, depth int, chosen func(name string) bool) error {
	var names []string
	if err := s.do(ctx, call{method: http.MethodGet, op: opUnfinished, numbers: downTo(depth), receive: into(&names)}); err != nil {
		return err
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !chosen(name) }); len(names) == 0 {
		return nil
	}
	body, err := json.Marshal(names)
	if err != nil {
		return err
	}
	return s.do(ctx, call{method: http.MethodPost, op: opSweep, numbers: downTo(depth), body: bytes.NewReader(body)})
}

func downTo(depth int) map[string]int64 { return map[string]int64{"depth": int64(max(depth, 0))} }

func into(value any) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(value) }
}

func (s *store) do(ctx context.Context, c call) error {
	request, err := s.request(ctx, c)
	if err != nil {
		return s.errorOf(c, err)
	}
	answer, err := s.client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return s.errorOf(c, transfer.Fault(err))
	}
	defer answer.Body.Close()

	if answer.StatusCode == http.StatusOK && c.receive != nil {
		err = c.receive(answer.Body)
	}
	// Reading to the end brings the trailer, and keeps the connection.
	rest, _ := io.ReadAll(io.LimitReader(answer.Body, 4096))
	if field := answer.Header.Get(errorField) + answer.Trailer.Get(errorField); field != "" {
		return decodeError(field, request.URL.Host)
	}
	if answer.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", request.URL.Host, answer.Status, strings.TrimSpace(string(rest)))
	}
	if err != nil {
		return s.errorOf(c, transfer.Fault(err))
	}
	return nil
}

func (s *store) request(ctx context.Context, c call) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, c.method, s.url, c.body)
	if err != nil {
		return nil, err
	}
	query := request.URL.Query()
	query.Set("at", s.at.String())
	query.Set("op", c.op)
	query.Set("name", c.name)
	for key, n := range c.numbers {
		query.Set(key, strconv.FormatInt(n, 10))
	}
	request.URL.RawQuery = query.Encode()
	if c.prepare != nil {
		c.prepare(request)
	}
	return request, nil
}

func (s *store) errorOf(c call, err error) error {
	return &fs.PathError{Op: c.op, Path: s.at.Join(c.name).String(), Err: err}
}
