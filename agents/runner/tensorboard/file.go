//go:build linux

package tensorboard

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/tfevents"
)

const eventsPerBatch = 1000

// identity outlasts a move. It has the name since a deleted file's inode is used again.
type identity struct {
	inode uint64
	name  string
}

func identify(path string) (identity, bool) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return identity{}, false
	}
	return identity{info.Sys().(*syscall.Stat_t).Ino, info.Name()}, true
}

// file is open only while it is read: on NFS, an open one would keep a script from deleting its folder.
type file struct {
	rank         job.RankID
	path, folder string
	size, seen   int64 // when last measured, and when last read
	reader       tfevents.Reader
	complained   bool
}

func (f *file) measure() {
	if info, err := os.Stat(f.path); err == nil {
		f.size = info.Size()
	}
}

// read stores the new scalars whose tags are wanted.
func (f *file) read(store func([]job.Metrics), nameOf func(tag string) (name string, wanted bool)) error {
	if f.size == f.seen {
		return nil
	}
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	var batch []job.Metrics
	err = f.reader.ReadUpTo(opened, f.size, func(event tfevents.Event) {
		values := map[string]job.Number{}
		for _, scalar := range event.Scalars {
			if name, wanted := nameOf(scalar.Tag); wanted {
				values[name] = job.Number(scalar.Value)
			}
		}
		if len(values) > 0 {
			batch = append(batch, job.Metrics{Role: f.rank.Role, Rank: f.rank.Rank, Step: event.Step, At: cmp.Or(event.At, time.Now()), Values: values})
		}
		if len(batch) == eventsPerBatch {
			store(batch)
			batch = nil
		}
	})
	if len(batch) > 0 {
		store(batch)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", f.path, err)
	}
	if f.seen = f.size; f.reader.Damaged() {
		return fmt.Errorf("%s is damaged", f.path)
	}
	return nil
}
