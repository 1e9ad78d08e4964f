package storage

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

type kind uint8

const (
	nowhere kind = iota
	onDisk
	onNodes
	inS3
)

// Location says where a folder is. Two spellings of one location parse to equal values.
// The zero value is no location, and its text is empty.
type Location struct {
	kind   kind
	bucket string
	host   string // the S3 server, where the location itself names one
	path   string // clean; on nodes and in S3 it has no leading slash, and the top is ""
}

// Environment is what a location needs in order to be opened.
type Environment struct {
	Variables   map[string]string // the job's; the process's own are never read
	NodeStorage string            // the folder that nodes: is relative to
}

// String returns the canonical spelling, which Parse reads back.
func (l Location) String() string {
	switch {
	case l.IsRelative():
		return "local:" + l.path
	case l.kind == onNodes:
		return "nodes:" + l.path
	case l.host != "":
		return "boto3:s3://" + path.Join(l.bucket+"."+l.host, l.path)
	case l.kind == inS3:
		return "s3://" + path.Join(l.bucket, l.path)
	}
	return l.path
}

// IsS3 reports whether the location is in a bucket.
func (l Location) IsS3() bool { return l.kind == inS3 }

// IsRelative reports whether the location is a relative local path.
func (l Location) IsRelative() bool { return l.kind == onDisk && !path.IsAbs(l.path) }

// Join returns a location below this one. ".." stops at the top of a bucket or of the nodes' storage.
func (l Location) Join(names ...string) Location {
	below := strings.Join(names, "/")
	switch l.kind {
	case onDisk:
		l.path = path.Join(l.path, below)
	case onNodes, inS3:
		l.path = path.Join("/", l.path, below)[1:]
	}
	return l
}

// Split undoes a Join of one name. A location with no name to take off returns itself and "".
func (l Location) Split() (parent Location, last string) {
	switch last = path.Base(l.path); last {
	case ".", "..", "/":
		return l, ""
	}
	return l.Join(".."), last
}

// Under resolves a relative path against base, which it may leave only if that is an absolute
// local path. Any other location returns itself.
func (l Location) Under(base Location) (Location, error) {
	switch {
	case !l.IsRelative():
		return l, nil
	case base.kind == nowhere:
		return Location{}, fmt.Errorf("%q is relative, and there is no folder for it to lie in; give an absolute path", l.path)
	case climbsOut(l.path) && (base.kind != onDisk || base.IsRelative()):
		return Location{}, fmt.Errorf("%q leads out of %s; give a path without \"..\", or an absolute one", l.path, base)
	}
	return base.Join(l.path), nil
}

func climbsOut(clean string) bool { return clean == ".." || strings.HasPrefix(clean, "../") }

// MarshalText implements encoding.TextMarshaler.
func (l Location) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Empty text is the zero value.
func (l *Location) UnmarshalText(text []byte) (err error) {
	if *l = (Location{}); len(text) > 0 {
		*l, err = Parse(string(text))
	}
	return err
}

// Open returns the folder's store without touching the storage, and is cheap enough to call for
// each use. A relative path is taken from the working directory.
func (l Location) Open(env Environment) (Store, error) {
	switch l.kind {
	case onDisk:
		return openLocal(l.path)
	case onNodes:
		if env.NodeStorage == "" {
			return nil, fmt.Errorf("%s lies on the nodes' own disks, so only a node can open it", l)
		}
		return openLocal(filepath.Join(env.NodeStorage, l.path))
	case inS3:
		return openS3(l, env.Variables)
	}
	return nil, errors.New("no storage location was given")
}
