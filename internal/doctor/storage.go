package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/internal/environ"
	"github.com/rankyard/rankyard/internal/storage"
)

const leastFreeBytes = 1 << 30

// checkStorage does to a file of its own what a checkpoint does. The label stands for the location.
func checkStorage(ctx context.Context, label, location string) Finding {
	ctx, cancel := context.WithTimeout(ctx, 40*time.Second)
	defer cancel()
	at, err := storage.Parse(location)
	if err == nil {
		err = exercise(ctx, at)
	}
	switch {
	case errors.Is(err, errOverwrites):
		return Storage.found(Failed, "%s: %v", label, err).remedy("use a file system with hard links, or an S3 server that honours If-None-Match")
	case err != nil && at.IsS3():
		return Storage.found(Failed, "%s cannot be used: %v", label, rootCause(err)).
			remedy("pass AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL with --env, to run and doctor or else to service install agent")
	case err != nil:
		return Storage.found(Failed, "%s cannot be written: %v", label, rootCause(err)).
			remedy("create or mount that folder, and let the user with id %d write there", os.Getuid())
	}
	var disk unix.Statfs_t
	if !at.IsS3() && unix.Statfs(location, &disk) == nil {
		if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < leastFreeBytes {
			return Storage.found(Warning, "%s has only %s free", label, humanize.IBytes(free)).
				remedy("make room, for example with rankyard rm JOB, or move it to a larger disk")
		}
	}
	return Storage.found(OK, "%s can be written, read and cleaned up", label)
}

var errOverwrites = errors.New("a file that exists was created again, so two attempts could both own a folder")

func exercise(ctx context.Context, at storage.Location) (err error) {
	store, err := at.Open(storage.Environment{Variables: environ.Parse(os.Environ())})
	if err != nil {
		return err
	}
	name, content := ".doctor-"+rand.Text(), []byte(rand.Text())
	if err := store.Create(ctx, name, content); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Delete(ctx, name)) }()
	if err := store.Create(ctx, name, []byte("another's")); err == nil {
		return errOverwrites
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	read, err := store.Get(ctx, name)
	if err == nil && !bytes.Equal(read, content) {
		return errors.New("a file came back changed")
	}
	return err
}

// rootCause leaves out the file's name, which would keep equal findings apart.
func rootCause(err error) error {
	if inFile, ok := errors.AsType[*fs.PathError](err); ok {
		return rootCause(inFile.Err)
	}
	return err
}
