package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/rankyard/rankyard/internal/storage/internal/transfer"
)

const (
	chunkSize  = 8 << 20
	directFrom = 1 << 20 // smaller files go through the page cache
	alignment  = 4096    // of the address, offset and length of a direct write
)

var chunks = sync.Pool{New: func() any {
	room := make([]byte, chunkSize+alignment)
	skip := -uintptr(unsafe.Pointer(&room[0])) % alignment
	return (*[chunkSize]byte)(room[skip:])
}}

func fillAndClose(ctx context.Context, file *os.File, content Content) error {
	err := fill(ctx, file, content)
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = ctx.Err()
	}
	return err
}

func fill(ctx context.Context, file *os.File, content Content) error {
	size := content.Size()
	source := transfer.Lend(content.Section(0, size), size)
	if size >= directFrom {
		return fillInChunks(ctx, &directWriter{file: file, direct: setDirect(file, true) == nil}, source, size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(source, data); err != nil {
		return err
	}
	_, err := file.Write(data)
	return err
}

// fillInChunks reads each chunk while the one before it is being written.
func fillInChunks(ctx context.Context, file *directWriter, source io.Reader, size int64) error {
	reading, writing := chunks.Get().(*[chunkSize]byte), chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(reading)
	defer chunks.Put(writing)
	written := make(chan error, 1)
	written <- nil
	for size > 0 {
		chunk := reading[:min(size, chunkSize)]
		_, readErr := io.ReadFull(source, chunk)
		for _, err := range []error{<-written, ctx.Err(), readErr} {
			if err != nil {
				return err
			}
		}
		go func() { written <- file.write(chunk) }()
		reading, writing = writing, reading
		size -= int64(len(chunk))
	}
	return <-written
}

// directWriter writes past the page cache for as long as it can.
type directWriter struct {
	file   *os.File
	direct bool
}

func (w *directWriter) write(chunk []byte) error {
	if w.direct {
		n, err := w.file.Write(chunk[:len(chunk)/alignment*alignment])
		// Some file systems accept the flag, and then refuse the write.
		if err != nil && !errors.Is(err, syscall.EINVAL) {
			return err
		}
		if chunk = chunk[n:]; len(chunk) == 0 {
			return nil
		}
		if err := setDirect(w.file, false); err != nil {
			return err
		}
		w.direct = false
	}
	_, err := w.file.Write(chunk)
	return err
}
