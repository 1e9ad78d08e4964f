// Package service has systemd run the server or the agent.
package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankyard/rankyard/deploy/systemd"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/wake"
)

// Program is where the units expect it.
const Program = "/usr/local/bin/rankyard"

const (
	unitFolder    = "/etc/systemd/system"
	startPatience = 30 * time.Second
)

// Service is one of the two daemons.
type Service struct {
	Name    string // of its subcommand
	account string // the user that its unit names, and its folder's name
	home    string // that user's
	ready   string // what it logs once it is of use
}

// The services that there are units for.
var (
	Agent  = Service{Name: "agent", account: "rankyard", home: "/var/lib/rankyard/home", ready: "msg=connected"}
	Server = Service{Name: "server", account: "rankyard-server", home: "/var/lib/rankyard-server", ready: "msg=serving"}
)

// Unit returns systemd's name for the service.
func (s Service) Unit() string { return "rankyard-" + s.Name + ".service" }

// SettingsFile returns the path of the file with its flags and variables.
func (s Service) SettingsFile() string { return "/etc/rankyard/" + s.Name + ".env" }

// Folder returns the one with its data.
func (s Service) Folder() string { return "/var/lib/" + s.account }

func (s Service) unitFile() string { return filepath.Join(unitFolder, s.Unit()) }

// HasSettings reports whether an earlier Install has left any.
func (s Service) HasSettings() bool {
	_, err := os.Stat(s.SettingsFile())
	return err == nil
}

// Possible says why services cannot be managed here, if they cannot.
func Possible() error {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("this machine does not run systemd; have its own supervisor run rankyard agent or rankyard server")
	}
	if os.Geteuid() != 0 {
		program, _ := os.Executable() // sudo has a PATH of its own
		return fmt.Errorf("only root can manage services; use: sudo %s service", program)
	}
	return nil
}

// Install copies the running program into place, and enables the service. With no settings, those of an earlier Install stay.
func (s Service) Install(ctx context.Context, settings *Settings) error {
	unit, err := systemd.Units.ReadFile(s.Unit())
	if err != nil {
		return err
	}
	if settings != nil {
		text, err := settings.file()
		if err != nil {
			return err
		}
		if err := write(s.SettingsFile(), strings.NewReader(text), 0o600); err != nil {
			return err
		}
	}
	if err := errors.Join(s.makeAccount(ctx), copyProgram(), write(s.unitFile(), bytes.NewReader(unit), 0o644)); err != nil {
		return err
	}
	_, err = run(ctx, "systemctl", "enable", s.Unit()) // which also reloads the units
	return err
}

func (s Service) makeAccount(ctx context.Context) error {
	if _, err := run(ctx, "systemd-sysusers", "--inline", fmt.Sprintf("u %s - Rankyard %s", s.account, s.home)); err != nil {
		return err
	}
	_, err := run(ctx, "install", "--directory", "--mode=700", "--owner", s.account, s.home)
	return err
}

// copyProgram replaces the file and does not write into it, so runners keep the build that they have.
func copyProgram() error {
	own, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer own.Close()
	return write(Program, own, 0o755)
}

func write(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	err := atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// Restart returns what the service has logged once it is of use, has ended, or has had its time.
func (s Service) Restart(ctx context.Context) (log string, err error) {
	if _, err := run(ctx, "systemctl", "stop", s.Unit()); err != nil {
		return "", err
	}
	began := time.Now()
	since := fmt.Sprintf("--since=@%d.%06d", began.Unix(), began.Nanosecond()/1000)
	if _, err := run(ctx, "systemctl", "start", s.Unit()); err != nil {
		return "", err
	}
	for wake.Sleep(ctx, 200*time.Millisecond) {
		state, err := run(ctx, "systemctl", "show", "--property=SubState,NRestarts", s.Unit())
		if err != nil {
			return log, err
		}
		ended := !strings.Contains(state, "SubState=running") || !strings.Contains(state, "NRestarts=0")
		if ended {
			_, _ = run(ctx, "journalctl", "--sync") // or its last words may be missing
		}
		log, err = run(ctx, "journalctl", "--quiet", "--output=cat", "--unit", s.Unit(), since)
		switch {
		case err != nil, !ended && strings.Contains(log, s.ready):
			return log, err
		case ended:
			return log, fmt.Errorf("%s has ended, and systemd keeps starting it; install it again with other flags, or uninstall it", s.Unit())
		case time.Since(began) > startPatience:
			return log, fmt.Errorf("%s runs, but is not ready after %s; follow it with: journalctl -fu %[1]s", s.Unit(), startPatience)
		}
	}
	return log, ctx.Err()
}

// Uninstall stops the service and removes its unit. Its settings, its data and the program stay.
func (s Service) Uninstall(ctx context.Context) error {
	if _, err := os.Stat(s.unitFile()); err != nil {
		return fmt.Errorf("%s is not installed", s.Unit())
	}
	if _, err := run(ctx, "systemctl", "disable", "--now", s.Unit()); err != nil {
		return err
	}
	if err := os.Remove(s.unitFile()); err != nil {
		return err
	}
	_, err := run(ctx, "systemctl", "daemon-reload")
	return err
}

func run(ctx context.Context, program string, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}
