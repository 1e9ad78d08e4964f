package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/arrayfile"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/scratch"
)

// Ids travel in the URL, of which proxies take only a few KiB.
const idsInOneRequest = 256

// saveRows gathers the rows before it writes the file, whose header has their number.
func (c cluster) saveRows(ctx context.Context, jobID, name string, rows client.ReadTensorRowsParams, out string) error {
	if info, err := os.Stat(out); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name the file to write", out)
	}
	data, err := scratch.File(filepath.Dir(out))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", out, cmp.Or(errors.Unwrap(err), err))
	}
	defer data.Close()
	array, err := c.gatherRows(ctx, jobID, name, rows, data)
	if err != nil {
		return err
	}
	header, err := arrayfile.NpyHeader(array)
	if err == nil {
		_, err = data.Seek(0, io.SeekStart)
	}
	if err != nil {
		return err
	}
	return writeWhole(out, io.MultiReader(bytes.NewReader(header), data))
}

// gatherRows asks for one row, and then for as many at a time as that one's size allows.
func (c cluster) gatherRows(ctx context.Context, jobID, name string, rows client.ReadTensorRowsParams, to io.Writer) (all arrayfile.Array, _ error) {
	for done, most := int64(0), int64(1); ; {
		request, asked, last := partOf(rows, done, most)
		piece, data, err := c.fetchRows(ctx, jobID, name, request)
		if err != nil {
			return all, err
		}
		if done > 0 && (piece.Type != all.Type || !slices.Equal(piece.Shape[1:], all.Shape[1:])) {
			return all, fmt.Errorf("%s was replaced by another tensor while it was being read", name)
		}
		got := piece.Shape[0]
		done += got
		all, piece.Shape[0] = piece, done
		if _, err := to.Write(data); err != nil || last || got < asked {
			return all, err
		}
		most = max(1, job.MaxRowQueryBytes/max(1, int64(len(data))/got))
	}
}

// partOf picks up to most of the rows, after those that are done.
func partOf(rows client.ReadTensorRowsParams, done, most int64) (part client.ReadTensorRowsParams, count int64, last bool) {
	part.Format = new(client.RowFormatNpy)
	if rows.IDs != nil {
		left := (*rows.IDs)[done:]
		count = min(most, idsInOneRequest, int64(len(left)))
		part.IDs = new(left[:count])
		return part, count, count == int64(len(left))
	}
	start := *rows.Start + done
	left := *cmp.Or(rows.Stop, new(int64(math.MaxInt64))) - start
	count = min(most, left)
	part.Start, part.Stop = &start, new(start+count)
	return part, count, count == left
}

func (c cluster) fetchRows(ctx context.Context, jobID, name string, request client.ReadTensorRowsParams) (none arrayfile.Array, data []byte, _ error) {
	response, err := c.RowsOf(ctx, jobID, name, request)
	if err != nil {
		return none, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return none, nil, fmt.Errorf("%w: %w", client.ErrUnreachable, err)
	}
	file, err := arrayfile.Open(bytes.NewReader(body), int64(len(body)), "")
	if err != nil || len(file.Shape) == 0 {
		return none, nil, fmt.Errorf("the answer from %s is not a .npy file of rows", response.Request.URL.Host)
	}
	size, _ := arrayfile.ItemBytes(file.Type)
	for _, length := range file.Shape {
		size *= length
	}
	return file.Array, body[int64(len(body))-size:], nil
}

// writeWhole differs from atomicfile.Write in that the file is not private.
func writeWhole(name string, content io.Reader) error {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(name), ".new-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
