// Package localpg runs a private Postgres from whatever binaries are installed. It
// listens only on a socket of its own, and outlives the process that started it.
package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/rankyard/rankyard/internal/tail"
	"github.com/rankyard/rankyard/internal/wake"
)

const (
	role = "rankyard"
	port = "5432" // only a part of the socket's name
	// How long the processes of a killed Postgres may take to notice and leave.
	leftoversTake = 30 * time.Second
)

// Postgres is a private instance, whether or not it is running. Only one process
// at a time may start it.
type Postgres struct{ dir string }

// In returns the instance that keeps its files in dir.
func In(dir string) (Postgres, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Postgres{}, err
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // one spelling, by which its process is recognised
	}
	return Postgres{dir}, err
}

func (p Postgres) dataDir() string      { return filepath.Join(p.dir, "data") }
func (p Postgres) pidPath() string      { return filepath.Join(p.dataDir(), "postmaster.pid") }
func (p Postgres) passwordPath() string { return filepath.Join(p.dir, "password") }
func (p Postgres) logPath() string      { return filepath.Join(p.dir, "postgres.log") }

// URL returns the instance's address, with its password, once it has been started.
func (p Postgres) URL() (string, error) {
	password, err := os.ReadFile(p.passwordPath())
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(role, string(password)), Path: "/postgres",
		RawQuery: "host=" + p.socketDir() + "&port=" + port + "&sslmode=disable",
	}
	return address.String(), err
}

// PID returns the id of the instance's main process, or 0 if it is not running.
func (p Postgres) PID() int {
	content, _ := os.ReadFile(p.pidPath())
	first, _, _ := strings.Cut(string(content), "\n")
	pid, err := strconv.ParseInt(first, 10, 32)
	if err != nil {
		return 0
	}
	// After kill -9 or a reboot the file names a zombie, a stranger or nobody.
	commandLine, _ := (&process.Process{Pid: int32(pid)}).Cmdline()
	if !strings.Contains(commandLine, "-D "+p.dataDir()) {
		return 0
	}
	return int(pid)
}

// Start returns when the instance accepts connections. It creates the database the
// first time, and starts nothing if the instance is running.
func (p Postgres) Start(ctx context.Context) error {
	var exited <-chan struct{}
	logged, began := tail.Size(p.logPath()), time.Now()
	for {
		if exited == nil && p.PID() == 0 {
			var err error
			if exited, err = p.launch(ctx); err != nil {
				return err
			}
		}
		if ready, err := p.accepts(ctx); ready || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for Postgres, whose log is %s: %w", p.logPath(), ctx.Err())
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			complaint := tail.Since(p.logPath(), logged)
			if !strings.Contains(complaint, "is still in use") || time.Since(began) > leftoversTake {
				return fmt.Errorf("the private Postgres did not start; from %s:\n%s", p.logPath(), complaint)
			}
			exited, logged = nil, tail.Size(p.logPath())
			wake.Sleep(ctx, 100*time.Millisecond)
		}
	}
}

// accepts returns an error only for a refusal that waiting will not cure.
func (p Postgres) accepts(ctx context.Context) (bool, error) {
	address, err := p.URL()
	if err != nil {
		return false, err
	}
	conn, err := pgconn.Connect(ctx, address)
	if err == nil {
		return true, conn.Close(ctx)
	}
	const startingOrStopping = "57"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !strings.HasPrefix(refusal.Code, startingOrStopping) {
		return false, fmt.Errorf("the private Postgres in %s refuses us: %w", p.dir, refusal)
	}
	return false, nil
}

// KeepRunning starts the instance again whenever it dies, until ctx ends.
func (p Postgres) KeepRunning(ctx context.Context, log *slog.Logger) {
	for wake.Sleep(ctx, 250*time.Millisecond) {
		if p.PID() != 0 {
			continue
		}
		log.Warn("the private Postgres has died; starting it again")
		if err := p.Start(ctx); err != nil && ctx.Err() == nil {
			log.Error("starting Postgres", "error", err)
			wake.Sleep(ctx, 5*time.Second)
		}
	}
}

// Stop shuts the instance down cleanly, if it is running.
func (p Postgres) Stop(ctx context.Context) error {
	if pid := p.PID(); pid != 0 {
		if err := syscall.Kill(pid, syscall.SIGINT); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("stopping Postgres: %w", err)
		}
	}
	for p.PID() != 0 {
		if !wake.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("stopping Postgres: %w", ctx.Err())
		}
	}
	_ = os.Remove(p.socketDir()) // it may lie outside the instance's folder; only an empty one goes
	return nil
}

// launch starts the main process, and returns a channel that is closed when it exits.
func (p Postgres) launch(ctx context.Context) (<-chan struct{}, error) {
	major, err := p.dataVersion()
	if err != nil {
		return nil, err
	}
	binaries, err := findBinaries(ctx, major, p.dataDir())
	if err != nil {
		return nil, err
	}
	owner, err := chooseAccount(p.dataDir())
	if err != nil {
		return nil, err
	}
	if major == 0 {
		if err := p.create(owner, binaries); err != nil {
			return nil, err
		}
	}
	if err := p.clearSocketDir(owner); err != nil {
		return nil, err
	}
	// Postgres would take a zombie or a stranger with its old id for itself. Its real
	// guard against running twice, the shared memory segment, stays.
	if err := os.Remove(p.pidPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command, err := owner.start(log, filepath.Join(binaries, "postgres"),
		"-D", p.dataDir(), "-k", p.socketDir(), "-p", port, "-c", "listen_addresses=", "-c", "jit=off")
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // its log says why
		close(exited)
	}()
	return exited, nil
}

// dataVersion returns the major version that wrote the data, or 0 if there is none.
func (p Postgres) dataVersion() (int, error) {
	if entries, err := os.ReadDir(p.dataDir()); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return 0, nil
	}
	content, err := os.ReadFile(filepath.Join(p.dataDir(), "PG_VERSION"))
	major, _ := strconv.Atoi(strings.TrimSpace(string(content)))
	if major <= 0 {
		return 0, errors.Join(fmt.Errorf("%s has no readable PG_VERSION; it has not been touched", p.dataDir()), err)
	}
	return major, nil
}

// create runs initdb beside the data folder, so that a half-made one is never taken for data.
func (p Postgres) create(owner account, binaries string) error {
	draft := filepath.Join(p.dir, "draft")
	if err := errors.Join(
		os.RemoveAll(draft), os.Mkdir(draft, 0o700), owner.own(draft),
		os.WriteFile(p.passwordPath(), []byte(rand.Text()), 0o600),
	); err != nil {
		return err
	}
	var output strings.Builder
	command, err := owner.start(&output, filepath.Join(binaries, "initdb"), "--pgdata", draft, "--username", role,
		"--pwfile", p.passwordPath(), "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	if err == nil {
		err = command.Wait()
	}
	if err != nil {
		return fmt.Errorf("creating the private Postgres with %s/initdb: %w\n%s", binaries, err, strings.TrimSpace(output.String()))
	}
	return syscall.Rename(draft, p.dataDir()) // unlike os.Rename, it replaces an empty folder
}
