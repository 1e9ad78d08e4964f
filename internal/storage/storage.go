// Package storage keeps files in a folder on a disk or in S3, behind one interface.
package storage

import (
	"bytes"
	"context"
	"io"
)

// Store is one folder. Names are relative to it, with slashes, and cannot leave it.
// It is safe for concurrent use, and needs no closing. Errors name the file in full.
type Store interface {
	// Put writes a file, which appears whole or not at all, and is durable once Put has returned.
	Put(ctx context.Context, name string, content Content) error
	// Create is Put for a name that must be new; otherwise its error is fs.ErrExist.
	Create(ctx context.Context, name string, data []byte) error
	// Get returns a small file, or fs.ErrNotExist.
	Get(ctx context.Context, name string) ([]byte, error)
	// ReadAt fills p, or returns fs.ErrNotExist, io.ErrUnexpectedEOF or another error.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// List returns, by name, the files at most depth levels below dir: 1 means its own.
	// The top is "", and a dir that does not exist is empty.
	List(ctx context.Context, dir string, depth int) ([]File, error)
	// Delete removes a file if it exists, and the folders below the top that this leaves empty.
	Delete(ctx context.Context, name string) error
	// Sweep removes what unfinished Puts of the chosen names have left, down to a depth as in List.
	Sweep(ctx context.Context, depth int, chosen func(name string) bool) error
}

// File is an entry of a listing.
type File struct {
	Name string `json:"name"` // from the store's top
	Size int64  `json:"size"`
}

// Content is what Put writes. Sections may be read at once, and more than once.
type Content interface {
	Size() int64
	Section(offset, length int64) io.Reader
}

// Bytes is content in memory.
type Bytes []byte

// Size implements Content.
func (b Bytes) Size() int64 { return int64(len(b)) }

// Section implements Content.
func (b Bytes) Section(offset, length int64) io.Reader { return bytes.NewReader(b[offset:][:length]) }
