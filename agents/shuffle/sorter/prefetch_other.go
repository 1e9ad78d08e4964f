//go:build !amd64

package sorter

import "unsafe"

func prefetch(unsafe.Pointer) {}
