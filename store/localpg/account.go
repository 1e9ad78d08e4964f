package localpg

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is who Postgres runs as: ourselves, unless we are root, whom it refuses.
type account struct{ uid, gid int }

func chooseAccount(dataDir string) (account, error) {
	if os.Geteuid() != 0 {
		return account{os.Geteuid(), os.Getegid()}, nil
	}
	chosen := unprivileged()
	info, err := os.Stat(dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return chosen, nil
	} else if err != nil {
		return chosen, err
	}
	if uid, gid := ownerOf(info); uid != 0 {
		return account{uid, gid}, nil
	}
	// Root owns the data after copying it or restoring a back-up.
	return chosen, filepath.WalkDir(dataDir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, chosen.own(path))
	})
}

func unprivileged() account {
	for _, name := range []string{"postgres", "nobody"} {
		if found, err := user.Lookup(name); err == nil {
			uid, _ := strconv.Atoi(found.Uid)
			gid, _ := strconv.Atoi(found.Gid)
			return account{uid, gid}
		}
	}
	return account{65534, 65534}
}

func (a account) isOurs() bool { return a.uid == os.Geteuid() }

func (a account) own(path string) error {
	if a.isOurs() {
		return nil
	}
	return os.Lchown(path, a.uid, a.gid)
}

// plainEnvironment has none of our PG* variables or secrets.
func plainEnvironment() []string {
	return []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
}

// start runs a program in a session of its own.
func (a account) start(output io.Writer, program string, args ...string) (*exec.Cmd, error) {
	newCommand := func() *exec.Cmd {
		command := exec.Command(program, args...)
		command.Dir, command.Stdout, command.Stderr = "/", output, output
		command.Env = plainEnvironment()
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return command
	}
	if !a.isOurs() {
		return a.startFromRoot(newCommand)
	}
	command := newCommand()
	return command, command.Start()
}
