//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/trust"
	"github.com/rankyard/rankyard/internal/wake"
)

// server is a process of rankyard server, and those before it.
type server struct {
	binary, address, databaseURL, logPath string

	command   *exec.Cmd // nil unless it runs
	peakBytes int
}

func (s *server) url() string { return "https://" + s.address }

func (s *server) start() error {
	log, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(s.binary, "server", "--tls", "--listen", s.address, "--database-url", s.databaseURL)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = command.Start(); err == nil {
		s.command = command
	}
	return err
}

func (s *server) kill() {
	if s.command != nil {
		_, _ = s.peakMemory() // to remember it
		_ = s.command.Process.Kill()
		_ = s.command.Wait() // which says that it was killed
		s.command = nil
	}
}

var (
	loggedFingerprint = regexp.MustCompile(`fingerprint="?([^\s"]+)"?\n`)
	highWaterMark     = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
)

func (s *server) awaitFingerprint(ctx context.Context) (trust.Fingerprint, error) {
	for wake.Sleep(ctx, 10*time.Millisecond) {
		logged, _ := os.ReadFile(s.logPath)
		if found := loggedFingerprint.FindSubmatch(logged); found != nil {
			return trust.ParseFingerprint(string(found[1]))
		}
		if _, err := s.peakMemory(); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("waiting for the server to start: %w", ctx.Err())
}

// peakMemory returns the most that any of the processes has had resident.
func (s *server) peakMemory() (bytes int, err error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.command.Process.Pid))
	found := highWaterMark.FindSubmatch(status)
	if found == nil {
		return 0, errors.New("the server has exited")
	}
	kibibytes, err := strconv.Atoi(string(found[1]))
	s.peakBytes = max(s.peakBytes, kibibytes<<10)
	return s.peakBytes, err
}

func (s *server) complaints() string {
	logged, _ := os.ReadFile(s.logPath)
	lines := slices.DeleteFunc(strings.Split(string(logged), "\n"), func(line string) bool { return strings.Contains(line, "INFO") })
	return strings.Join(lines[max(len(lines)-10, 0):], "\n")
}
