//go:build linux

package folder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/rankyard/rankyard/agents/cache"
	"github.com/rankyard/rankyard/internal/bundle"
)

// entry is the File of openapi.yaml.
type entry struct {
	Path       string      `json:"path"`
	Type       string      `json:"type"`
	Bytes      int64       `json:"bytes"`
	Mode       fs.FileMode `json:"mode"`
	ModifiedAt time.Time   `json:"modified_at"`
	Target     string      `json:"target,omitempty"`
	Shipped    bool        `json:"shipped,omitempty"`
	Error      string      `json:"error,omitempty"`
}

// list writes each entry as it is found, so a folder of any size takes little memory.
func (f *folder) list(w http.ResponseWriter, r *http.Request, name string) error {
	// A link that is asked for by name is followed, if it leads anywhere in the folder.
	info, err := f.root.Stat(name)
	if err != nil {
		if info, err = f.root.Lstat(name); err != nil {
			return err
		}
	}
	head, _ := json.Marshal(map[string]string{"folder": f.root.Name(), "identity": f.identity(), "path": name}) // plain data
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `%s,"items":[`, head[:len(head)-1])
	_ = http.NewResponseController(w).Flush() // it may take long to find the first

	separator := ""
	walk := walk{folder: f, shipped: sync.OnceValue(f.readBundle), emit: func(e entry) {
		encoded, _ := json.Marshal(e) // plain data
		fmt.Fprintf(w, "%s\n%s", separator, encoded)
		separator = ","
	}}
	walk.all, _ = strconv.ParseBool(r.URL.Query().Get("all"))
	if walk.visit(r.Context(), name, info); r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // part of a list must not pass for the whole
	}
	fmt.Fprintln(w, "]}")
	return nil
}

func (f *folder) identity() string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // some sandboxes have none
	var stat syscall.Stat_t
	_ = syscall.Stat(f.root.Name(), &stat) // it has just been opened
	return fmt.Sprint(host, "/", strings.TrimSpace(string(boot)), "/", stat.Dev, "/", stat.Ino)
}

// readBundle gives what it can: a file that is not known to have been shipped counts as written.
func (f *folder) readBundle() map[string]bundle.Content {
	if f.Bundle == "" {
		return nil
	}
	contents, _ := cache.Contents(f.node, f.Bundle)
	return contents
}

type walk struct {
	*folder
	all     bool // also what the job did not write
	shipped func() map[string]bundle.Content
	emit    func(entry)
}

func (w *walk) visit(ctx context.Context, name string, info fs.FileInfo) {
	if ctx.Err() != nil || !w.shows(name) || !w.all && info.Name() == "__pycache__" {
		return
	}
	e, children, err := w.describe(name, info)
	if errors.Is(err, fs.ErrNotExist) {
		return // the job has just deleted it
	} else if err != nil {
		e.Error = causeOf(err).Error()
	}
	e.Shipped = err == nil && w.isAsShipped(e, info)
	if written := !e.Shipped && name != "." && !e.ModifiedAt.Before(w.Since); written || w.all {
		w.emit(e)
	}
	for _, child := range children {
		w.visit(ctx, path.Join(name, child.Name()), child)
	}
}

func (w *walk) describe(name string, info fs.FileInfo) (e entry, children []fs.FileInfo, err error) {
	e = entry{Path: name, Type: "special", Mode: info.Mode().Perm(), ModifiedAt: info.ModTime().UTC()}
	switch info.Mode().Type() {
	case 0:
		e.Type, e.Bytes = "file", info.Size()
	case fs.ModeSymlink:
		e.Type = "link"
		e.Target, err = w.root.Readlink(name)
	case fs.ModeDir:
		e.Type = "folder"
		children, err = w.readDir(name)
	}
	if !utf8.ValidString(name) {
		err = errors.New("its name is not UTF-8")
	}
	return e, children, err
}

func (w *walk) readDir(name string) ([]fs.FileInfo, error) {
	dir, err := w.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	children, err := dir.Readdir(-1)
	slices.SortFunc(children, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return children, err
}

func (w *walk) isAsShipped(e entry, info fs.FileInfo) bool {
	original, shipped := w.shipped()[e.Path]
	if !shipped || original.Type != info.Mode().Type() || original.Bytes != e.Bytes || original.Target != e.Target {
		return false
	}
	if !info.Mode().IsRegular() {
		return true
	}
	hash, err := w.hash(e.Path, 0, e.Bytes)
	return err == nil && hash == original.Hash
}
