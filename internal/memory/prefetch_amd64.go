package memory

import "unsafe"

// Prefetch asks for the two cache lines from an address on, which need not be valid.
//
//go:noescape
func Prefetch(address unsafe.Pointer)
