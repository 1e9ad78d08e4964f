package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/storage"
)

// OpenCopy returns the files of a checkpoint, or of an index's version, on one node's disks. They can only be read.
func OpenCopy(ctx context.Context, api *client.Client, id, node string) (storage.Store, error) {
	saved := savedCopy{api, id, node}
	_, err := saved.List(ctx, "", 1)
	return saved, err
}

type savedCopy struct {
	api      *client.Client
	id, node string
}

func (c savedCopy) List(ctx context.Context, dir string, depth int) (files []storage.File, _ error) {
	if dir != "" || depth < 1 {
		return nil, nil // a save has no folders
	}
	listing, err := client.Decode[client.FileListing](c.api.ListSavedFiles(ctx, c.id, c.node))
	for _, file := range listing.Items {
		if file.Type == client.FileTypeFile {
			files = append(files, storage.File{Name: file.Path, Size: file.Bytes})
		}
	}
	return files, err
}

func (c savedCopy) Get(ctx context.Context, name string) ([]byte, error) {
	response, err := c.open(ctx, client.ReadSavedFileParams{Path: name})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return data, c.brokeOff(name, err)
}

func (c savedCopy) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	response, err := c.open(ctx, client.ReadSavedFileParams{Path: name, Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.ContentLength >= 0 && response.ContentLength < int64(len(p)) {
		return io.ErrUnexpectedEOF
	}
	if response.StatusCode != http.StatusPartialContent {
		return errors.New("a proxy before the server has dropped the Range header")
	}
	_, err = io.ReadFull(response.Body, p)
	return c.brokeOff(name, err)
}

func (c savedCopy) open(ctx context.Context, file client.ReadSavedFileParams) (*http.Response, error) {
	response, err := c.api.ReadSavedFile(ctx, c.id, c.node, &file)
	switch client.StatusOf(err) {
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s on %s: %w", file.Path, c.node, fs.ErrNotExist)
	case http.StatusRequestedRangeNotSatisfiable:
		return nil, io.ErrUnexpectedEOF
	default:
		return response, err
	}
}

// brokeOff hides io.ErrUnexpectedEOF, which from a store means a damaged file and not a broken connection.
func (c savedCopy) brokeOff(name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("reading %s from %s broke off: %s", name, c.node, err.Error())
}

var errReadOnly = fmt.Errorf("%w: a checkpoint can only be read through the server", errors.ErrUnsupported)

func (savedCopy) Put(context.Context, string, storage.Content) error  { return errReadOnly }
func (savedCopy) Create(context.Context, string, []byte) error        { return errReadOnly }
func (savedCopy) Delete(context.Context, string) error                { return errReadOnly }
func (savedCopy) Sweep(context.Context, int, func(string) bool) error { return errReadOnly }
