package scratch

import (
	"os"

	"golang.org/x/sys/unix"
)

// nameless fails on the file systems that cannot do it, such as NFS.
func nameless(dir string) (*os.File, error) { return os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600) }
