package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

const (
	maxSmallBody = 256 << 20 // of the requests that are held in memory
	chunkSize    = 1 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// Handler serves, at any path, the stores that open allows. A Put reaches its store as a stream
// that can be read once and in order, which suits a local store but not S3.
func Handler(open func(storage.Location) (storage.Store, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r, open); err != nil {
			// A client that is still sending would see a broken connection, and not the reason.
			_, _ = io.Copy(io.Discard, r.Body)
			field, status := encodeError(err)
			w.Header().Set(errorField, field)
			http.Error(w, err.Error(), status)
		}
	})
}

func serve(w http.ResponseWriter, r *http.Request, open func(storage.Location) (storage.Store, error)) error {
	ctx, query := r.Context(), r.URL.Query()
	at, err := storage.Parse(query.Get("at"))
	if err != nil {
		return fmt.Errorf("%w: %w", fs.ErrInvalid, err)
	}
	store, err := open(at)
	if err != nil {
		return transfer.Fault(err)
	}
	offset, length, depth, err := numbers(query)
	if err != nil {
		return err
	}
	name, small := query.Get("name"), http.MaxBytesReader(w, r.Body, maxSmallBody)

	switch op := query.Get("op"); r.Method + " " + op {
	case "PUT " + opPut:
		if r.ContentLength < 0 {
			return fmt.Errorf("%w: the content's length is not given", fs.ErrInvalid)
		}
		return store.Put(ctx, name, &stream{body: r.Body, size: r.ContentLength})
	case "POST " + opCreate:
		data, err := io.ReadAll(small)
		if err != nil {
			return transfer.Fault(err)
		}
		return store.Create(ctx, name, data)
	case "GET " + opGet:
		data, err := store.Get(ctx, name)
		if err == nil {
			sendBytes(w, data)
		}
		return err
	case "GET " + opRead:
		return sendRange(w, length, func(p []byte, done int64) error { return store.ReadAt(ctx, name, p, offset+done) })
	case "GET " + opList:
		files, err := store.List(ctx, name, depth)
		if err != nil {
			return err
		}
		return sendJSON(w, files)
	case "DELETE " + opDelete:
		return store.Delete(ctx, name)
	case "GET " + opUnfinished:
		var names []string
		if err := store.Sweep(ctx, depth, func(name string) bool { names = append(names, name); return false }); err != nil {
			return err
		}
		return sendJSON(w, names)
	case "POST " + opSweep:
		var names []string
		if err := json.NewDecoder(small).Decode(&names); err != nil {
			return transfer.Fault(err)
		}
		return store.Sweep(ctx, depth, func(name string) bool { return slices.Contains(names, name) })
	default:
		return fmt.Errorf("%w: there is no operation %s %q", fs.ErrInvalid, r.Method, op)
	}
}

func numbers(query url.Values) (offset, length int64, depth int, err error) {
	number := func(key string) int64 {
		n, parseErr := strconv.ParseInt(query.Get(key), 10, 64)
		if query.Has(key) && (parseErr != nil || n < 0) {
			err = fmt.Errorf("%w: %s is %q", fs.ErrInvalid, key, query.Get(key))
		}
		return n
	}
	offset, length, depth = number("offset"), number("length"), int(number("depth"))
	return offset, length, depth, err
}

func sendBytes(w http.ResponseWriter, data []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data) // the client notices by itself
}

func sendJSON(w http.ResponseWriter, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		sendBytes(w, data)
	}
	return err
}

func sendRange(w http.ResponseWriter, length int64, read func(p []byte, done int64) error) error {
	buffer := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buffer)
	chunk := buffer[:min(length, chunkSize)]
	if err := read(chunk, 0); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	for done := int64(0); len(chunk) > 0; {
		if _, err := w.Write(chunk); err != nil {
			break
		}
		done += int64(len(chunk))
		if chunk = buffer[:min(length-done, chunkSize)]; len(chunk) == 0 {
			break
		}
		if err := read(chunk, done); err != nil {
			field, _ := encodeError(err)
			w.Header().Set(http.TrailerPrefix+errorField, field)
			break
		}
	}
	return nil
}

// stream is content that has one section, the whole, to be read once.
type stream struct {
	body  io.Reader
	size  int64
	taken atomic.Bool
}

func (s *stream) Size() int64 { return s.size }

func (s *stream) Section(offset, length int64) io.Reader {
	if offset != 0 || length != s.size || s.taken.Swap(true) {
		return spent{}
	}
	return s.body
}

type spent struct{}

func (spent) Read([]byte) (int, error) {
	return 0, errors.New("content from another machine can be read only once, and in order")
}
