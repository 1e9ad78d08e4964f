//go:build linux

// Package warm forks ranks from a Python interpreter that has their heavy libraries loaded.
//
// The interpreter is started with a rank's own command line, and the code in python/ holds it
// just before it would open the script. Each fork goes on from there as Python would have.
package warm

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// By patterns, since embedding the folder would leave out the files that start with _.
//
//go:embed python/*.py python/rankyard_warm/*.py
var files embed.FS

const forkPatience = 100 * time.Millisecond // more for each rank

// Launch is what a cold start of a rank would be given.
type Launch struct {
	Path string
	Args []string // with the program's name first
	Dir  string
	Env  map[string]string
}

// Output holds the write ends of a rank's output, which the caller closes.
type Output struct{ Stdout, Stderr int }

// Pool keeps an interpreter for each role. They are children of this process, which has to reap them.
type Pool struct {
	unpack       func() (folder string, err error)
	loadPatience time.Duration // for one import, which on a network file system can take minutes
	patience     time.Duration // for an answer, once loaded

	mu      sync.Mutex // guards the fields below, and each role's lastNotice
	roles   map[string]*role
	running []*Interpreter
	closed  bool
}

type role struct {
	lastNotice string

	turn        chan struct{} // whoever has filled it owns the fields below
	command     command
	refusals    []refusal
	interpreter *Interpreter
}

// NewPool returns a pool that keeps its files below scratch.
func NewPool(scratch string) *Pool {
	unpack := func() (string, error) {
		folder, err := filepath.Abs(filepath.Join(scratch, "warm"))
		if err != nil {
			return "", err
		}
		if strings.Contains(folder, ":") {
			return "", fmt.Errorf("%s has a colon, so PYTHONPATH cannot name it", folder)
		}
		python, _ := fs.Sub(files, "python")
		return folder, errors.Join(os.RemoveAll(folder), os.CopyFS(folder, python))
	}
	return &Pool{unpack: sync.OnceValues(unpack), loadPatience: 3 * time.Minute, patience: 5 * time.Second, roles: map[string]*role{}}
}

// Warm returns the role's interpreter once it has loaded what the ranks need, or nil to start
// them cold. The notice is a line for the job's log, if there is something new to say.
// If the context ends first, the loading goes on for the next attempt.
func (p *Pool) Warm(ctx context.Context, roleName string, launches []Launch) (i *Interpreter, notice string) {
	r := p.role(roleName)
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ""
	}
	var interpreter *Interpreter
	var reason error
	done := make(chan struct{})
	go func() {
		interpreter, reason = p.prepare(r, launches)
		<-r.turn
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return nil, ""
	}

	if interpreter != nil && interpreter.omission != "" {
		notice = "starting partly warm: " + interpreter.omission
	} else if reason != nil && !errors.Is(reason, errNoScript) {
		notice = "starting cold: " + reason.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if notice == r.lastNotice {
		return interpreter, ""
	}
	r.lastNotice = notice
	return interpreter, notice
}

// prepare returns neither an interpreter nor an error if there is nothing worth loading.
func (p *Pool) prepare(r *role, launches []Launch) (*Interpreter, error) {
	c, err := commandOf(launches)
	same := err == nil && reflect.DeepEqual(c, r.command)
	if r.interpreter != nil {
		if same && r.interpreter.isCurrent() {
			return r.interpreter, nil
		}
		r.interpreter.close()
		r.interpreter, r.refusals = nil, nil // whatever has changed may have mended them
	}
	if err != nil {
		return nil, err
	}
	if !same {
		r.command, r.refusals = c, nil
	}
	for {
		i, err := p.start(launches[0])
		if err != nil {
			return nil, err
		}
		answer, err := i.load(c, r.refusals)
		if answer.Usable {
			r.interpreter = i
			return i, nil
		}
		i.close()
		if answer.Omission != "" {
			return nil, errors.New(answer.Omission)
		}
		if answer.Refusal == nil {
			return nil, err
		}
		r.refusals = append(r.refusals, *answer.Refusal)
	}
}

func (p *Pool) role(name string) *role {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.roles[name] == nil {
		p.roles[name] = &role{turn: make(chan struct{}, 1)}
	}
	return p.roles[name]
}

func (p *Pool) start(launch Launch) (*Interpreter, error) {
	p.mu.Lock() // throughout, so that PIDs never misses one
	defer p.mu.Unlock()
	if p.closed {
		return nil, os.ErrClosed
	}
	folder, err := p.unpack()
	if err != nil {
		return nil, err
	}
	i := &Interpreter{pool: p, launch: launch}
	if err := i.start(folder); err != nil {
		return nil, err
	}
	p.running = append(p.running, i)
	return i, nil
}

func (p *Pool) forget(i *Interpreter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *Interpreter) bool { return other == i })
}

// PIDs returns the process ids of the interpreters that have been started and not yet killed.
func (p *Pool) PIDs() (pids []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, i := range p.running {
		pids = append(pids, i.pid)
	}
	return pids
}

// Close kills the interpreters. The ranks that they have forked run on.
func (p *Pool) Close() {
	p.mu.Lock()
	running := slices.Clone(p.running)
	p.closed = true
	p.mu.Unlock()
	for _, i := range running {
		i.close()
	}
}
