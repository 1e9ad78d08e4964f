package filetool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/rankyard/rankyard/internal/safetensors"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/words"
)

// Converted tells what an export or an import has written.
type Converted struct {
	Step    int64
	Tensors int
	Bytes   int64
}

// Export writes tensors of a checkpoint to one safetensors file, which appears whole or not at all.
func Export(ctx context.Context, from Path, out string, choice Choice, watcher Watcher) (none Converted, _ error) {
	if _, ours := stored.IDOf(out); ours {
		return none, fmt.Errorf("%s is named as a checkpoint's own files are; choose another name", out)
	}
	if info, err := os.Stat(out); err == nil && !info.Mode().IsRegular() {
		return none, fmt.Errorf("%s is not a plain file; name the file to write", out)
	}
	reader, err := from.open(ctx, watcher)
	if err != nil {
		return none, err
	}
	m := reader.Manifest
	chosen, err := choice.of(m)
	if err != nil {
		return none, err
	}
	if len(chosen.buffers) > 0 {
		watcher.Notify("taking rank 0's of the buffers that differ between ranks: " + words.List(chosen.buffers))
	}
	if len(chosen.skipped) > 0 {
		watcher.Notify("leaving out what is not a tensor: " + words.List(chosen.skipped))
	}

	header, size := safetensors.Lay(chosen.tensors, map[string]string{"format": "pt"})
	advance, end := watcher.Begin(size)
	defer end()
	return Converted{m.Step, len(chosen.tensors), size}, replace(out, func(file io.WriterAt) error {
		file = watchedWriter{file, advance}
		if _, err := file.WriteAt(header, 0); err != nil {
			return err
		}
		var transfers []stored.Transfer
		for _, t := range chosen.tensors {
			transfer := chosen.transfers[t.Name]
			transfer.Into = io.NewOffsetWriter(file, t.At)
			transfers = append(transfers, transfer)
		}
		return reader.Fill(ctx, transfers)
	})
}

// open returns a reader of the checkpoint that the path names, or of its newest.
func (p Path) open(ctx context.Context, watcher Watcher) (none stored.Reader, _ error) {
	found, err := stored.Find(ctx, p.Places, p.ID)
	if err != nil {
		return none, err
	}
	m, err := found.Manifest(ctx)
	if err != nil {
		return none, err
	}
	reader := found.Reader(m)
	reader.Mended = func(damage error) { watcher.Notify(damage.Error() + "; using another copy") }
	return reader, nil
}

type watchedWriter struct {
	io.WriterAt
	advance func(int)
}

func (w watchedWriter) WriteAt(p []byte, offset int64) (int, error) {
	defer w.advance(len(p))
	return w.WriterAt.WriteAt(p, offset)
}

// replace differs from atomicfile.Write in that the file is filled in any order, and is not private.
func replace(name string, fill func(io.WriterAt) error) error {
	temporary := name + "." + stored.NewToken() + ".tmp"
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		defer os.Remove(temporary)
		if err = fill(file); err == nil {
			err = file.Sync()
		}
		if err = cmp.Or(err, file.Close()); err == nil {
			return os.Rename(temporary, name)
		}
	}
	if failure, is := errors.AsType[*fs.PathError](err); is && failure.Path == temporary {
		return fmt.Errorf("cannot write %s: %w", name, failure.Err)
	}
	return err
}
