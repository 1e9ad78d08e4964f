package localpg

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// From linux/securebits.h.
const secbitNoSetuidFixup = 1 << 2

// startFromRoot runs a command as the account, with the one capability that lets
// it through root's home, where its data and its own binaries may be. That opens
// nothing to other users, as changing the home's mode would.
func (a account) startFromRoot(newCommand func() *exec.Cmd) (command *exec.Cmd, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so that the altered thread ends with this goroutine
		// Postgres checks its binaries with access(2), which otherwise ignores capabilities.
		// Without the right to set this, binaries that the account can reach still work.
		_ = unix.Prctl(unix.PR_SET_SECUREBITS, secbitNoSetuidFixup, 0, 0, 0)
		// Containers usually have only the second, wider one.
		for _, capability := range []uintptr{unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE} {
			command = newCommand()
			command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(a.uid), Gid: uint32(a.gid)}
			command.SysProcAttr.AmbientCaps = []uintptr{capability}
			if err = command.Start(); err == nil {
				return
			}
		}
		err = fmt.Errorf("root cannot run Postgres as user %d here (%w); run as another user, or pass --database-url", a.uid, err)
	}()
	<-done
	return command, err
}
