package execstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/gorilla/websocket"
	"golang.org/x/term"
)

// Run has the node run a command with these streams as its own, and returns its exit code.
// If input and output are a terminal, the command gets one, and every key goes to it as it is typed.
func (s Stream) Run(ctx context.Context, command []string, stdin *os.File, stdout, stderr io.Writer) (int, error) {
	request, keyboard := Request{Command: command}, int(stdin.Fd())
	resized := make(chan os.Signal, 1)
	if screen, isFile := stdout.(*os.File); isFile && term.IsTerminal(int(screen.Fd())) && term.IsTerminal(keyboard) {
		cooked, err := term.MakeRaw(keyboard)
		if err != nil {
			return 0, err
		}
		defer term.Restore(keyboard, cooked) //nolint:errcheck // it fails only if the terminal has gone
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
		request.Terminal = describe(keyboard)
	}
	if err := s.Tell(request); err != nil {
		return 0, err
	}
	go s.followSize(keyboard, resized)
	go func() {
		_, _ = io.Copy(s, stdin) // input that cannot be read has ended too
		_, _ = s.Write(nil)
	}()
	code, err := s.relayOutput(stdout, stderr)
	return code, cmp.Or(ctx.Err(), err)
}

func describe(terminal int) *Terminal {
	columns, rows, _ := term.GetSize(terminal) // zeros mean that it is unknown
	return &Terminal{Name: os.Getenv("TERM"), Rows: uint16(rows), Columns: uint16(columns)}
}

func (s Stream) followSize(terminal int, resized <-chan os.Signal) {
	for {
		select {
		case <-resized:
			_ = s.Tell(describe(terminal)) // the receiver notices a broken connection
		case <-s.Closed():
			return
		}
	}
}

func (s Stream) relayOutput(stdout, stderr io.Writer) (exitCode int, _ error) {
	for {
		kind, data, err := s.Receive()
		switch {
		case err != nil:
			return 0, fmt.Errorf("the connection to the node broke, which ends the command: %w", err)
		case kind == websocket.TextMessage:
			var outcome Outcome
			if err := json.Unmarshal(data, &outcome); err != nil || outcome.ExitCode == nil {
				return 0, cmp.Or(err, errors.New(outcome.Error))
			}
			return *outcome.ExitCode, nil
		case len(data) > 0 && data[0] == Stdout:
			_, err = stdout.Write(data[1:])
		case len(data) > 0 && data[0] == Stderr:
			_, err = stderr.Write(data[1:])
		}
		if err != nil {
			return 0, err
		}
	}
}
