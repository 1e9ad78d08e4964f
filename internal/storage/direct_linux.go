package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// setDirect makes writes go past the page cache, or through it again.
func setDirect(file *os.File, direct bool) error {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if flags &^= unix.O_DIRECT; direct {
		flags |= unix.O_DIRECT
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return err
}
