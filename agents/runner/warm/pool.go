//go:build linux

// Package warm forks ranks from a Python interpreter that has their heavy libraries loaded.
package warm

import (
	"context"
	"errors"
)

// Launch is what a cold start of a rank would be given.
type Launch struct {
	Path string
	Args []string // with the program's name first
	Dir  string
	Env  map[string]string
}

// Output holds the write ends of a rank's output, which the caller closes.
type Output struct{ Stdout, Stderr int }

// Pool keeps an interpreter for each role.
type Pool struct{}

// Interpreter is a Python process that waits to fork ranks.
type Interpreter struct{}

// NewPool returns a pool that keeps its files in scratch.
func NewPool(string) *Pool { return &Pool{} }

// Warm returns the role's interpreter once it has loaded, or nil to start cold.
func (*Pool) Warm(context.Context, string, []Launch) (*Interpreter, string) { return nil, "" }

// Fork starts the ranks.
func (*Interpreter) Fork([]Launch, []Output) ([]int, error) { return nil, errors.ErrUnsupported }

// PIDs returns the interpreters' process ids.
func (*Pool) PIDs() []int { return nil }

// Close ends the interpreters.
func (*Pool) Close() {}
