//go:build linux

package guest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/execstream"
)

// process is the agent's hold on a keeper and its command.
type process struct {
	keeper     *exec.Cmd
	leash      *os.File
	input      *os.File
	outputs    map[byte]*os.File // by execstream's channels
	isTerminal bool              // then input and output are one file

	ours, theirs []*os.File // the two ends of all these
}

func (h Host) start(request execstream.Request) (_ *process, err error) {
	p := &process{keeper: &exec.Cmd{
		Path: "/proc/self/exe", // this very build, even if the file has been replaced
		Args: append([]string{"rankyard", "keeper", "--mark", fmt.Sprint(h.Mark), "--"}, request.Command...),
		Dir:  h.Folder, Env: environ.Pairs(h.Env), SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	defer func() {
		if closeAll(p.theirs); err != nil {
			p.close()
		}
	}()
	held, leash, err := p.pipeTo()
	if err != nil {
		return nil, err
	}
	p.leash, p.keeper.ExtraFiles = leash, []*os.File{held}
	if request.Terminal != nil {
		err = p.connectTerminal(*request.Terminal)
	} else {
		err = p.connectPipes()
	}
	if err != nil {
		return nil, err
	}
	return p, p.keeper.Start()
}

func (p *process) connectTerminal(terminal execstream.Terminal) error {
	ours, theirs, err := pty.Open()
	if err != nil {
		return err
	}
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, theirs)
	p.input, p.outputs, p.isTerminal = ours, map[byte]*os.File{execstream.Stdout: ours}, true
	p.keeper.Stdin, p.keeper.Stdout, p.keeper.Stderr = theirs, theirs, theirs
	p.keeper.Env = append(p.keeper.Env, "TERM="+cmp.Or(terminal.Name, "dumb"))
	p.resize(terminal)
	return nil
}

func (p *process) connectPipes() error {
	var errs [3]error
	p.outputs = map[byte]*os.File{}
	p.keeper.Stdin, p.input, errs[0] = p.pipeTo()
	p.keeper.Stdout, p.outputs[execstream.Stdout], errs[1] = p.pipeFrom()
	p.keeper.Stderr, p.outputs[execstream.Stderr], errs[2] = p.pipeFrom()
	return cmp.Or(errs[:]...)
}

func (p *process) pipeTo() (theirs, ours *os.File, err error) {
	theirs, ours, err = os.Pipe()
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, theirs)
	return theirs, ours, err
}

func (p *process) pipeFrom() (theirs, ours *os.File, err error) {
	ours, theirs, err = os.Pipe()
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, theirs)
	return theirs, ours, err
}

func (p *process) resize(terminal execstream.Terminal) {
	if p.isTerminal {
		_ = pty.Setsize(p.input, &pty.Winsize{Rows: terminal.Rows, Cols: terminal.Columns}) // the command may have ended
	}
}

// endInput does nothing to a terminal, on which the user types the end.
func (p *process) endInput() {
	if !p.isTerminal {
		_ = p.input.Close()
	}
}

// letGo makes the keeper end the command.
func (p *process) letGo() { _ = p.leash.Close() }

// wait returns the command's exit code, once none of its processes is left.
func (p *process) wait() int {
	_ = p.keeper.Wait() // its status tells
	return exitCode(p.keeper.ProcessState.Sys().(syscall.WaitStatus))
}

func (p *process) close() { closeAll(p.ours) }

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
