//go:build linux

package agents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/singleflight"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/uplink"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/bundle"
)

// bundleCache downloads each bundle once for all jobs on the node.
type bundleCache struct {
	dir       nodedir.Node
	link      *uplink.Link
	downloads singleflight.Group
}

func (c *bundleCache) has(digest string) bool {
	_, err := os.Stat(c.dir.Bundle(digest))
	return err == nil
}

// fetch keeps trying for as long as the fault is the server's or the network's.
func (c *bundleCache) fetch(ctx context.Context, digest string) <-chan singleflight.Result {
	return c.downloads.DoChan(digest, func() (any, error) {
		return backoff.Retry(ctx, func() (any, error) {
			err := c.download(ctx, digest)
			if _, ownDisk := errors.AsType[*fs.PathError](err); ownDisk || uplink.Lasts(err) {
				return nil, backoff.Permanent(err)
			}
			return nil, err
		}, backoff.WithBackOff(newBackOff()))
	})
}

func (c *bundleCache) download(ctx context.Context, digest string) error {
	response, err := c.link.Get(ctx, "/agent/v1/bundles/"+digest)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	path := c.dir.Bundle(digest)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, func(file io.Writer) error {
		received, err := bundle.Digest(file, func(w io.Writer) error {
			_, err := io.Copy(w, response.Body)
			return err
		})
		if err == nil && received != digest {
			return backoff.Permanent(fmt.Errorf("bundle %s arrived as %s", digest, received))
		}
		return err
	})
}
