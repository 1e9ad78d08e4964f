//go:build !linux

package storagetest

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
