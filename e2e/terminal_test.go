//go:build linux

package e2e

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

// terminal is a command that a user sits before. All that it shows is in stdout.
type terminal struct {
	*process
	*os.File
}

func (u user) onTerminal(args ...string) terminal {
	p := &process{Cmd: exec.Command(u.program[0], slices.Concat(u.program[1:], args)...), t: u.t, exited: make(chan struct{})}
	p.Dir, p.Env = u.folder, u.with("TERM=xterm-test").env
	screen, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 30, Cols: 100})
	require.NoError(u.t, err)
	go func() {
		_, _ = io.Copy(&p.stdout, screen)
		_ = p.Wait()
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGKILL)
		<-p.exited
		_ = screen.Close()
	})
	return terminal{p, screen}
}

// answer types keys once a text is shown.
func (t terminal) answer(shown, keys string) terminal {
	t.t.Helper()
	t.awaitOutput(shown)
	_, err := t.WriteString(keys)
	require.NoError(t.t, err)
	return t
}
