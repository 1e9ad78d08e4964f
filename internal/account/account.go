//go:build linux

// Package account lets a process that is root become another user, for good.
//
// That is the one defence against links and other tricks in that user's folders: whatever
// they lead the process to do afterwards, the user could have done too.
package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Account is a user of this machine.
type Account struct {
	Name, Home, Shell string
	UID, GID          int
	Groups            []int
}

// Find looks up a name or a number. It asks getent and id, since without cgo
// package os/user knows nothing of LDAP and the like.
func Find(ctx context.Context, user string) (Account, error) {
	entry, err := exec.CommandContext(ctx, "getent", "--", "passwd", user).Output()
	if _, unknown := errors.AsType[*exec.ExitError](err); unknown {
		return Account{}, fmt.Errorf("this machine has no user %q; make one with: useradd --create-home %s", user, user)
	} else if err != nil {
		return Account{}, err
	}
	const name, uid, gid, home, shell = 0, 2, 3, 5, 6
	fields := strings.Split(strings.TrimSpace(string(entry)), ":")
	if len(fields) <= shell {
		return Account{}, fmt.Errorf("getent printed %q where a user was expected", entry)
	}
	groups, err := exec.CommandContext(ctx, "id", "-G", "--", fields[name]).Output()
	if err != nil {
		return Account{}, fmt.Errorf("listing the groups of %s: %w", fields[name], err)
	}
	var ids []int
	for _, field := range append([]string{fields[uid], fields[gid]}, strings.Fields(string(groups))...) {
		id, err := strconv.Atoi(field)
		if err != nil {
			return Account{}, fmt.Errorf("the ids of %s: %w", fields[name], err)
		}
		ids = append(ids, id)
	}
	return Account{Name: fields[name], Home: fields[home], Shell: fields[shell], UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// Variables are what a login would set.
func (a Account) Variables() map[string]string {
	env := map[string]string{"HOME": a.Home, "USER": a.Name, "LOGNAME": a.Name}
	if !strings.HasSuffix(a.Shell, "/nologin") && !strings.HasSuffix(a.Shell, "/false") { // exec would start it
		env["SHELL"] = cmp.Or(a.Shell, "/bin/sh")
	}
	return env
}

// Become gives up root, on every thread. The user's other processes still cannot look into this one.
func (a Account) Become() error {
	err := errors.Join(os.Chdir("/"), syscall.Setgroups(a.Groups), syscall.Setgid(a.GID), syscall.Setuid(a.UID))
	if err == nil && syscall.Setuid(0) == nil {
		err = errors.New("the process has kept root's capabilities")
	}
	if err != nil {
		return fmt.Errorf("becoming %s: %w", a.Name, err)
	}
	return Conceal()
}

// Conceal keeps all but root out of this process's memory, environment and open files. Programs that it starts are not affected.
func Conceal() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
