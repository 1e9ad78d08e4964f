//go:build linux

package account

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// May reports whether the user has the access to a path that mode names, as access(2) would tell them.
// The process must be root, and do nothing else meanwhile: for that moment its real ids are the user's.
func (a Account) May(path string, mode uint32) bool {
	const unchanged = -1
	uid, gid := os.Getuid(), os.Getgid()
	groups, _ := os.Getgroups() // it cannot fail on Linux
	defer func() {              // with no less privilege than it took to set them
		_, _, _ = syscall.Setreuid(uid, unchanged), syscall.Setregid(gid, unchanged), syscall.Setgroups(groups)
	}()
	err := errors.Join(syscall.Setgroups(a.Groups), syscall.Setregid(a.GID, unchanged), syscall.Setreuid(a.UID, unchanged))
	return err == nil && syscall.Access(path, mode) == nil
}

// CheckEnters names the first folder on the way to an absolute path, or itself, that the user may not enter.
func (a Account) CheckEnters(folder string) error {
	for _, step := range stepsTo(folder) {
		if !a.May(step, unix.X_OK) {
			return fmt.Errorf("%s may not enter %s", a.Name, step)
		}
	}
	return nil
}

// CheckCannotReplace fails if the user could change what an absolute path leads to. It need not exist yet.
func (a Account) CheckCannotReplace(path string) error { return a.checkWay(path, false, 0) }

// checkWay is told whether only something below the path matters, which a sticky folder protects.
func (a Account) checkWay(path string, isAbove bool, links int) error {
	const mostLinks = 40 // as in the kernel
	for _, step := range stepsTo(path) {
		info, err := os.Lstat(step)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		above := isAbove || step != path
		switch {
		case OwnerOf(info) == a.UID:
			return fmt.Errorf("%s belongs to %s", step, a.Name)
		case info.Mode().Type() == fs.ModeSymlink:
			target, err := targetOf(step)
			if err == nil && links == mostLinks {
				err = fmt.Errorf("%s: %w", step, syscall.ELOOP)
			}
			if err == nil {
				err = a.checkWay(target, above, links+1)
			}
			if err != nil {
				return err
			}
		case (!above || info.Mode()&fs.ModeSticky == 0) && a.May(step, unix.W_OK):
			return fmt.Errorf("%s may write to %s", a.Name, step)
		}
	}
	return nil
}

func targetOf(link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return filepath.Clean(target), err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(link))
	return filepath.Join(folder, target), err
}

// stepsTo returns the folders above a path, from the top, and then the path.
func stepsTo(path string) []string {
	steps := []string{path}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		steps = append(steps, filepath.Dir(path))
	}
	slices.Reverse(steps)
	return steps
}

// OwnerOf returns the id of a file's owner.
func OwnerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
