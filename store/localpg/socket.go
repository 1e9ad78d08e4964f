package localpg

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

const socketName = ".s.PGSQL." + port

// A socket's path has at most 103 bytes on macOS and 107 on Linux. Other characters
// would need quoting, both for Postgres and in the URL.
var plainAndShort = regexp.MustCompile(`^[A-Za-z0-9/_.-]{1,88}$`)

// socketDir is the same on every start, so that a URL stays good.
func (p Postgres) socketDir() string {
	if beside := filepath.Join(p.dir, "socket"); plainAndShort.MatchString(beside) {
		return beside
	}
	hash := sha256.Sum256([]byte(p.dir))
	return fmt.Sprintf("/tmp/rankyard-%d-%x", os.Geteuid(), hash[:8])
}

// clearSocketDir leaves a private folder with no trace of an earlier process.
func (p Postgres) clearSocketDir(owner account) error {
	dir := p.socketDir()
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if uid, _ := ownerOf(info); !info.IsDir() || uid != os.Geteuid() && uid != owner.uid {
		return fmt.Errorf("%s, where the private Postgres's socket goes, is not a folder of ours; remove it", dir)
	}
	return errors.Join(
		os.Chmod(dir, 0o700), owner.own(dir),
		os.RemoveAll(filepath.Join(dir, socketName+".lock")),
	)
}

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
