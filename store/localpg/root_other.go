//go:build !linux

package localpg

import (
	"errors"
	"os/exec"
)

func (account) startFromRoot(func() *exec.Cmd) (*exec.Cmd, error) {
	return nil, errors.New("a private Postgres cannot be run by root on this system; run as another user, or pass --database-url")
}
