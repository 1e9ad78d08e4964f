// Package pidlock gives a folder to one process at a time, and tells others which.
// The kernel keeps the answer, so it is right after kill -9 and after a reboot.
package pidlock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/wake"
)

func lockPath(folder string) string { return filepath.Join(folder, "lock") }

// Acquire creates the folder if need be, and holds it until release is called or
// the process ends. It waits for as long as patience allows, since a holder that
// was just killed takes a moment to go.
func Acquire(ctx context.Context, folder string, patience time.Duration) (release func(), err error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(lockPath(folder), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); ; {
		err = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		switch {
		case err == nil:
			return func() { _ = file.Close() }, nil
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES):
			err = fmt.Errorf("locking %s: %w", folder, err)
		case time.Now().After(deadline):
			err = fmt.Errorf("%s is in use by process %d", folder, Holder(folder))
		case wake.Sleep(ctx, 5*time.Millisecond):
			continue
		default:
			err = ctx.Err()
		}
		_ = file.Close()
		return nil, err
	}
}

// Holder returns the id of the process that has the folder, or 0. The holder itself
// must not call it: closing any handle to a file drops a process's locks on it.
func Holder(folder string) int {
	file, err := os.Open(lockPath(folder))
	if err != nil {
		return 0
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
}
