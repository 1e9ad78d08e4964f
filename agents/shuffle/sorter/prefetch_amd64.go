package sorter

import "unsafe"

// prefetch asks for the cache lines that the next records written after an address will take.
// The processor follows a few streams of writes by itself, but not one for each bucket.
//
//go:noescape
func prefetch(address unsafe.Pointer)
