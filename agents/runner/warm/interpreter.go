//go:build linux

package warm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/environ"
)

// Interpreter is a Python process that waits to fork ranks.
type Interpreter struct {
	pool     *Pool
	pid      int
	launch   Launch
	channel  channel
	output   [2]func() []byte // what it printed while loading
	omission string           // what it left to the ranks, and why
	close    func()
}

// start runs a rank's own command, with a sitecustomize from the folder that holds it before the script.
func (i *Interpreter) start(folder string) (err error) {
	files := make([]*os.File, 4)
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	if files[0], err = os.Open(os.DevNull); err != nil {
		return err
	}
	for stream := range i.output {
		if files[1+stream], i.output[stream], err = capture(); err != nil {
			return err
		}
	}
	if i.channel, files[3], err = newChannel(); err != nil {
		return err
	}
	env := map[string]string{}
	maps.Copy(env, i.launch.Env)
	env["PYTHONPATH"] = folder
	if others := i.launch.Env["PYTHONPATH"]; others != "" {
		env["PYTHONPATH"] += ":" + others
	}

	started, closed := make(chan error), make(chan struct{})
	var process *os.Process
	go func() {
		runtime.LockOSThread() // Pdeathsig goes by the thread that forked
		defer runtime.UnlockOSThread()
		var err error
		process, err = os.StartProcess(i.launch.Path, i.launch.Args, &os.ProcAttr{
			Dir: i.launch.Dir, Env: environ.Pairs(env), Files: files,
			Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
		})
		if started <- err; err == nil {
			<-closed
		}
	}()
	if err := <-started; err != nil {
		return errors.Join(err, i.channel.Close())
	}
	i.pid = process.Pid
	i.close = sync.OnceFunc(func() {
		_ = process.Kill() // by pidfd, so harmless if the runner has reaped it
		process.Release()
		_ = i.channel.Close()
		close(closed)
		i.pool.forget(i)
	})
	return nil
}

// capture returns a pipe, as a rank's output is, and a function that waits for all that is written to it.
func capture() (*os.File, func() []byte, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	text := make(chan []byte, 1)
	go func() {
		defer readEnd.Close()
		start, _ := io.ReadAll(io.LimitReader(readEnd, 1<<20))
		_, _ = io.Copy(io.Discard, readEnd)
		text <- start
	}()
	return writeEnd, sync.OnceValue(func() []byte {
		_ = readEnd.SetReadDeadline(time.Now().Add(time.Second)) // a stray process may hold it open
		return <-text
	}), nil
}

// load returns the interpreter's answer, or a refusal of the import that it did not get through.
func (i *Interpreter) load(c command, refusals []refusal) (reply, error) {
	patience, loading := i.pool.loadPatience, ""
	answer, err := i.channel.ask(patience, loadRequest{Target: c.target, IsModule: c.isModule, Varying: c.varying, Refusals: refusals})
	for err == nil && answer.Loading != "" {
		loading = answer.Loading
		answer, err = i.channel.next(patience)
	}
	switch {
	case err == nil:
		i.omission = answer.Omission
		return answer, nil
	case loading == "":
		return reply{}, fmt.Errorf("the warm interpreter failed: %s", cmp.Or(lastLine(i.output[1]()), err.Error()))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return reply{Refusal: &refusal{Name: loading, Reason: fmt.Sprint("it did not load within ", patience)}}, nil
	default:
		return reply{Refusal: &refusal{Name: loading, Reason: "it ends the interpreter"}}, nil
	}
}

func lastLine(text []byte) string {
	text = bytes.TrimSpace(text)
	return strings.ToValidUTF8(string(text[bytes.LastIndexByte(text, '\n')+1:]), "?")
}

func (i *Interpreter) isCurrent() bool {
	answer, err := i.channel.ask(i.pool.patience, checkRequest{})
	return err == nil && answer.Usable
}

// Fork starts the ranks that Warm was given, each in its own session, and returns when they are
// children of the calling process, which must be a subreaper. On error, none of them runs.
func (i *Interpreter) Fork(launches []Launch, outputs []Output) (pids []int, err error) {
	defer func() {
		if err != nil {
			i.close()
			err = fmt.Errorf("forking from the warm interpreter: %w", err)
		}
	}()
	// Each rank waits for a byte from this pipe, and exits if it is closed first.
	gate, opener, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	defer opener.Close()

	request := forkRequest{Base: pack(i.launch), Dir: i.launch.Dir, Printed: [2][]byte{i.output[0](), i.output[1]()}}
	descriptors := []int{int(gate.Fd())}
	for rank, launch := range launches {
		request.Ranks = append(request.Ranks, pack(launch))
		descriptors = append(descriptors, outputs[rank].Stdout, outputs[rank].Stderr)
	}
	answer, err := i.channel.ask(i.pool.patience+time.Duration(len(launches))*forkPatience, request, descriptors...)
	if err != nil {
		return nil, err
	}
	if len(answer.PIDs) != len(launches) {
		return nil, fmt.Errorf("%d of %d ranks started", len(answer.PIDs), len(launches))
	}
	if _, err := opener.Write(make([]byte, len(launches))); err != nil {
		return nil, err
	}
	return answer.PIDs, nil
}
