package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rankyard/rankyard/api/client"
)

func (p *Plan) top() located { return p.items[0].copies[0] }

func (p *Plan) isFolder() bool { return p.top().Type == client.FileTypeFolder }

// Target returns the path that the copy gets, as cp would choose it. Its name is never a node's choice.
func (p *Plan) Target(dest string) (string, error) {
	switch info, err := os.Stat(dest); {
	case err == nil && info.IsDir():
		if name := path.Base(p.source.Path); filepath.IsLocal(name) {
			return filepath.Join(dest, name), nil
		}
	case err == nil && p.isFolder():
		return "", fmt.Errorf("%s is a folder, and %s is not", p.top().Path, dest)
	case strings.HasSuffix(dest, "/") && !p.isFolder():
		return "", fmt.Errorf("there is no folder %s", dest)
	}
	return dest, nil
}

// Stream writes the one file of a plan.
func (p *Plan) Stream(ctx context.Context, w io.Writer) error {
	if p.isFolder() {
		return fmt.Errorf("%s is a folder, and only a file can go to standard output", p.top().Path)
	}
	_, err := p.download(ctx, p.top(), w, func(int) {})
	return err
}

func (p *Plan) download(ctx context.Context, file located, w io.Writer, advance func(int)) (int64, error) {
	response, err := p.source.API.ReadFile(ctx, p.source.Job, file.node, &client.ReadFileParams{Path: file.Path})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	n, err := io.Copy(io.MultiWriter(w, counter(advance)), response.Body)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%s broke off: it has shrunk on %s, or the connection was lost", file.Path, file.node)
	}
	return n, err
}

type counter func(bytes int)

func (c counter) Write(p []byte) (int, error) {
	c(len(p))
	return len(p), nil
}

// Copied tells how a copy went.
type Copied struct {
	Files    int
	Bytes    int64
	Failures []error // of single files, which the node could not read
}

// Copy carries the plan out. begin is given the bytes to expect, and several goroutines may advance at once.
func (p *Plan) Copy(ctx context.Context, target string, begin func(bytes int64) (advance func(int), end func())) (Copied, error) {
	var total int64
	for _, it := range p.items {
		total += it.copies[0].Bytes
	}
	advance, end := begin(total)
	defer end()
	if p.isFolder() {
		return p.copyFolder(ctx, target, advance)
	}
	done := Copied{Files: 1}
	err := writeLoneFile(target, p.top().File, func(w io.Writer) (err error) {
		done.Bytes, err = p.download(ctx, p.top(), w, advance)
		return err
	})
	return done, err
}

func (p *Plan) copyFolder(ctx context.Context, target string, advance func(int)) (Copied, error) {
	to, err := openTree(target, p.top().File)
	if err != nil {
		return Copied{}, err
	}
	defer to.Close()
	sound, unreadable := p.sift()
	for _, it := range sound[client.FileTypeFolder] {
		if err := to.makeFolder(it.name, it.copies[0].File); err != nil {
			return Copied{}, err
		}
	}
	done, err := p.copyFiles(ctx, to, sound[client.FileTypeFile], advance)
	done.Failures = append(done.Failures, unreadable...)
	// Links come last, so that nothing is written through one.
	for _, it := range sound[client.FileTypeLink] {
		if err == nil {
			err = to.link(it.name, it.copies[0].Target)
		}
	}
	return done, cmp.Or(err, to.finishFolders())
}

// sift sorts the items by type. A folder that one node cannot read may still hold another's files.
func (p *Plan) sift() (sound map[client.FileType][]item, unreadable []error) {
	sound = map[client.FileType][]item{}
	for _, it := range p.items {
		for _, file := range it.copies {
			if file.Error != "" {
				unreadable = append(unreadable, fmt.Errorf("on %s: %s: %s", file.node, file.Path, file.Error))
			}
		}
		if file := it.copies[0]; file.Error == "" || file.Type == client.FileTypeFolder {
			sound[file.Type] = append(sound[file.Type], it)
		}
	}
	return sound, unreadable
}

func (p *Plan) copyFiles(ctx context.Context, to *tree, files []item, advance func(int)) (done Copied, _ error) {
	var mu sync.Mutex // guards done
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(requestsAtOnce)
	for i, it := range files {
		file := it.copies[i%len(it.copies)] // they are the same, so the nodes can take turns
		downloads.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			var bytes int64
			err := to.writeFile(it.name, it.copies[0].File, func(w io.Writer) (err error) {
				bytes, err = p.download(ctx, file, w, advance)
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			switch status := client.StatusOf(err); {
			case err == nil:
				done.Files, done.Bytes = done.Files+1, done.Bytes+bytes
			case status == http.StatusNotFound, status == http.StatusConflict:
				done.Failures = append(done.Failures, err) // a running job may have deleted it
			default:
				return err
			}
			return nil
		})
	}
	err := downloads.Wait()
	return done, err
}
