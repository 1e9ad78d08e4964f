//go:build linux

// Package folder lets the server list, read and delete a node's folders. Every access goes
// through an os.Root, so neither a path nor a symbolic link leads out of the folder.
package folder

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
)

// Service serves the folders of one node.
type Service struct {
	Node nodedir.Node
	// WhileUnused calls act if no job runs in an origin's folder, and lets none start meanwhile.
	WhileUnused func(origin string, act func()) bool
}

// Register adds the service's routes.
func (s Service) Register(routes *http.ServeMux) {
	routes.Handle("GET "+wire.RouteFolder, s.inFolder((*folder).list))
	routes.Handle("GET "+wire.RouteContent, s.inFolder((*folder).send))
	routes.Handle("GET "+wire.RouteDigest, s.inFolder((*folder).digest))
	routes.Handle("DELETE "+wire.RouteFolder, wire.Route(s.remove))
}

// folder is open for one request.
type folder struct {
	wire.Folder
	node nodedir.Node
	root *os.Root
}

func (s Service) inFolder(handle func(f *folder, w http.ResponseWriter, r *http.Request, name string) error) http.Handler {
	return wire.Route(func(w http.ResponseWriter, r *http.Request, subject wire.Folder) *wire.Fault {
		root, err := os.OpenRoot(s.pathOf(subject))
		if err != nil {
			return explain("the folder", err)
		}
		defer root.Close()
		f, asked := &folder{subject, s.Node, root}, r.URL.Query().Get("path")
		name, err := f.nameOf(asked)
		if err == nil {
			err = handle(f, w, r, name)
		}
		return explain(filepath.Clean(asked), err)
	})
}

func (s Service) pathOf(f wire.Folder) string {
	if f.Origin != "" {
		return s.Node.JobFolder(f.Origin)
	}
	if below, onNodes := strings.CutPrefix(f.Location, "nodes:"); onNodes {
		return filepath.Join(s.Node.Storage(), below)
	}
	return f.Location
}

var (
	errOutside = errors.New("it leads out of the job's folder")
	errNoFile  = errors.New("it is not a plain file")
)

// nameOf also takes an absolute path into the folder, since that is what jobs print.
func (f *folder) nameOf(path string) (string, error) {
	name := filepath.Clean(path)
	if filepath.IsAbs(name) {
		name, _ = filepath.Rel(f.root.Name(), name) // both are absolute
	}
	switch {
	case !filepath.IsLocal(name):
		return "", errOutside
	case !f.shows(name):
		return "", fs.ErrNotExist
	default:
		return name, nil
	}
}

func (f *folder) shows(name string) bool { return name == "." || strings.HasPrefix(name, f.Prefix) }

// open never waits, as it otherwise would for a named pipe.
func (f *folder) open(name string) (*os.File, error) {
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, errNoFile
	}
	return file, nil
}

func explain(what string, err error) *wire.Fault {
	switch cause := causeOf(err); {
	case err == nil:
		return nil
	case errors.Is(cause, fs.ErrNotExist), errors.Is(cause, syscall.ENOTDIR):
		return wire.Faultf(wire.FaultNotFound, "%s does not exist", what)
	case errors.Is(cause, errOutside), errors.Is(cause, errNoFile):
		return wire.Faultf(wire.FaultInvalid, "%s: %v", what, cause)
	default:
		return wire.Faultf(wire.FaultConflict, "%s: %v", what, cause)
	}
}

// causeOf leaves out the system call and the path.
func causeOf(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return err
	case failure.Err.Error() == "path escapes from parent": // package os has no name for it
		return errOutside
	default:
		return failure.Err
	}
}
