//go:build linux

package agents

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"syscall"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/slurm"
)

// errNoRunner means that no runner is alive in a state folder.
var errNoRunner = errors.New("there is no runner")

// runnerConn is the agent's end of a runner's socket.
type runnerConn struct {
	socket   net.Conn
	messages chan wire.FromRunner // closed when the connection ends
	sent     map[int]wish         // the last, by attempt

	// For the server's questions, which any goroutine may send.
	turns chan struct{}
	asked sync.Map      // from a question's id to the channel for its answer
	ended chan struct{} // closed when the connection ends
}

// wish is the part of an assignment that the runner must hear of whenever it changes.
type wish struct {
	goal   wire.Goal
	orders wire.Orders
}

// startRunner hands the runner a socket that is already listening. So there is no
// waiting for it to come up, and a refused connection always means that it is dead.
func startRunner(node nodedir.Node, jobID string) error {
	state := node.Runner(jobID)
	if err := state.Create(); err != nil {
		return err
	}
	listener, err := listen(state)
	if err != nil {
		return err
	}
	defer listener.Close()
	log, err := os.Create(state.Log())
	if err != nil {
		return err
	}
	defer log.Close()
	command := &exec.Cmd{
		Path: "/proc/self/exe", // this very build, even if the file has been replaced
		Args: []string{"rankyard", "runner", "--dir", string(node), "--job", jobID},
		Env:  environ.Pairs(environ.Parse(os.Environ())), Dir: "/",
		Stdout: log, Stderr: log, ExtraFiles: []*os.File{listener},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if os.Getenv(slurm.JobVariable) != "" { // no agent will come back for it, and Slurm may not know of it
		command.SysProcAttr.Pdeathsig = syscall.SIGHUP
	}
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait() }() // only to reap it; the socket tells of its end
	return nil
}

func listen(state nodedir.Runner) (file *os.File, err error) {
	err = state.WithSocket(func(path string) error {
		_ = os.Remove(path) // a dead runner's
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return err
		}
		defer listener.Close()
		listener.SetUnlinkOnClose(false)
		file, err = listener.File()
		return err
	})
	return file, err
}

func dialRunner(ctx context.Context, state nodedir.Runner) (*runnerConn, error) {
	c := &runnerConn{
		messages: make(chan wire.FromRunner), sent: map[int]wish{},
		turns: make(chan struct{}, questionsAtOnce), ended: make(chan struct{}),
	}
	err := state.WithSocket(func(path string) (err error) {
		c.socket, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, errNoRunner
	} else if err != nil {
		return nil, err
	}
	go c.receive(ctx)
	return c, nil
}

func (c *runnerConn) receive(ctx context.Context) {
	defer close(c.messages)
	defer close(c.ended)
	defer c.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	for decoder := json.NewDecoder(c.socket); ; {
		var message wire.FromRunner
		if decoder.Decode(&message) != nil {
			return
		}
		if message.Answer != nil {
			if answered, waits := c.asked.LoadAndDelete(message.Answer.ID); waits {
				answered.(chan wire.Answer) <- *message.Answer
			}
			continue
		}
		select {
		case c.messages <- message:
		case <-ctx.Done():
			return
		}
	}
}

// send leaves it to receive to notice a broken connection.
func (c *runnerConn) send(message wire.ToRunner) { _ = json.NewEncoder(c.socket).Encode(message) }

func (c *runnerConn) assign(assignment wire.Assignment) {
	if latest := (wish{assignment.Goal, assignment.Orders}); !reflect.DeepEqual(c.sent[assignment.Attempt], latest) {
		c.sent[assignment.Attempt] = latest
		c.send(wire.ToRunner{Assignment: &assignment})
	}
}
