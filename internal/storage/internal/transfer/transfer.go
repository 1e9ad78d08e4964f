// Package transfer keeps the faults of a file, of its source and of a connection apart.
package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
)

var errRecalled = errors.New("the content was read after its Put had ended")

// Loan is a reader of an exact length that can be taken back. net/http may go on reading a
// request's body after the answer has come, when the memory behind it has other uses.
type Loan struct {
	mu      sync.Mutex // guards the rest, and is held throughout a Read
	source  io.Reader  // nil once recalled
	left    int64
	failure error
}

// Lend returns a reader of the source's next length bytes.
func Lend(source io.Reader, length int64) *Loan { return &Loan{source: source, left: length} }

// Read implements io.Reader. A source that ends early is an error.
func (l *Loan) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failure != nil:
		return 0, l.failure
	case l.left <= 0:
		return 0, io.EOF
	case l.source == nil:
		return 0, errRecalled
	}
	n, err := l.source.Read(p[:min(int64(len(p)), l.left)])
	l.left -= int64(n)
	if err == io.EOF {
		if l.left > 0 {
			l.failure = fmt.Errorf("the content ends %d bytes early: %w", l.left, io.ErrUnexpectedEOF)
		}
	} else if err != nil {
		// Without the bytes, or a reader that has all it wanted would overlook the error.
		l.failure, n = err, 0
	}
	return n, l.failure
}

// Recall ends the use of the source, and returns the error that reading it met, if any.
func (l *Loan) Recall() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.source = nil
	return l.failure
}

// Fault wraps an error on the way to a file so that it cannot pass for news of the file itself:
// a cut connection ends unexpectedly too.
func Fault(err error) error { return fault{err} }

type fault struct{ error }

func (f fault) As(target any) bool { return errors.As(f.error, target) }

func (f fault) Is(target error) bool {
	switch target {
	case io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, fs.ErrExist:
		return false
	}
	return errors.Is(f.error, target)
}
