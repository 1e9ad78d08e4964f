//go:build linux

package index

import (
	"fmt"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// A version that is opened for search alone is an index of its own, named after its manifest, so all who open it share one copy.

func storedName(path string) string { return "at " + path }

// openStored returns the name under which a version is now in memory.
func (s *Service) openStored(spec protocol.IndexSpec) (string, error) {
	asked := spec.Path
	manifest, err := ask[string](s, coordinatorNode, order{Index: storedName(asked), Locate: &spec})
	if spec.Path = manifest; err == nil {
		_, err = ask[any](s, coordinatorNode, order{Index: storedName(manifest), Open: &spec})
	}
	if err != nil {
		return "", fmt.Errorf("opening the index at %s: %w", asked, err)
	}
	return storedName(manifest), nil
}

// locate returns the manifest that a path means now.
func (c *cycle) locate(spec protocol.IndexSpec) (string, error) {
	c.storage.Lock()
	defer c.storage.Unlock()
	l, err := jointly[loaded](c, 0, order{Load: &loading{access: c.access(spec.Path, spec.Variables), LabelOnly: true}})
	return l.Manifest, err
}

func (c *cycle) open(spec protocol.IndexSpec) error {
	c.storage.Lock()
	defer c.storage.Unlock()
	if c.openers == 0 {
		serial := c.nextSerial()
		v, err := c.load(serial, spec.Path, spec.Variables)
		if err != nil {
			return err
		}
		if err := c.replace(serial, v); err != nil {
			return err
		}
	}
	c.openers++
	return nil
}

func (c *cycle) release() error {
	c.storage.Lock()
	defer c.storage.Unlock()
	if c.openers--; c.openers > 0 {
		return nil
	}
	return c.replace(c.nextSerial(), nil)
}

func (c *cycle) nextSerial() int64 {
	c.Lock()
	defer c.Unlock()
	c.serial++
	return c.serial
}
