package storagetest

import "syscall"

// diesWithParent keeps a test that crashes from leaving its server behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
