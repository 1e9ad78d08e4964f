package sorter

import "unsafe"

// prefetch asks for the two cache lines from an address on, which need not be valid.
//
//go:noescape
func prefetch(address unsafe.Pointer)
