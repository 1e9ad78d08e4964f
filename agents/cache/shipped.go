//go:build linux

package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
	"github.com/rankyard/rankyard/internal/atomicfile"
	"github.com/rankyard/rankyard/internal/bundle"
)

// inventory is what stays of an evicted bundle, for as long as a job's folder that was made from it does.
type inventory struct {
	Version  int                       `json:"version"`
	Contents map[string]bundle.Content `json:"contents"`
}

// Contents tells what a bundle held, so that it can be told from what a job has written.
func Contents(node nodedir.Node, digest string) (map[string]bundle.Content, error) {
	packed, err := os.Open(node.Bundle(digest))
	if err != nil {
		return readInventory(filepath.Join(node.Shipped(), digest))
	}
	defer packed.Close()
	return bundle.Contents(packed)
}

func readInventory(path string) (map[string]bundle.Content, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	var kept inventory
	if err = json.NewDecoder(unpacked).Decode(&kept); err == nil && kept.Version != 1 {
		return nil, fmt.Errorf("%s is of version %d, which this build cannot read", path, kept.Version)
	}
	return kept.Contents, err
}

func (c Cache) keepContents(digest string) error {
	contents, _ := Contents(c.Node, digest) // a damaged bundle must go too
	if err := os.MkdirAll(c.Node.Shipped(), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(c.Node.Shipped(), digest), func(file io.Writer) error {
		packing := gzip.NewWriter(file)
		return errors.Join(json.NewEncoder(packing).Encode(inventory{1, contents}), packing.Close())
	})
}

// noteShipped links an origin to where its bundle's inventory is going to be.
func (c Cache) noteShipped(origin, digest string) error {
	err := os.MkdirAll(c.Node.Shipped(), 0o700)
	if err == nil {
		err = os.Symlink(digest, filepath.Join(c.Node.Shipped(), origin))
	}
	if errors.Is(err, fs.ErrExist) { // a resumed job has the same code
		return nil
	}
	return err
}

// forgetShipped removes the links of folders that are gone, and then the inventories that have no link.
func (c Cache) forgetShipped() (err error) {
	linked, inventories := map[string]bool{}, []string{}
	for _, entry := range entriesOf(c.Node.Shipped()) {
		name := entry.Name()
		digest, notALink := os.Readlink(filepath.Join(c.Node.Shipped(), name))
		if notALink != nil {
			inventories = append(inventories, name)
			continue
		}
		c.Unless(ofOrigin(name), func() {
			if !exists(c.Node.JobFolder(name)) {
				err = errors.Join(err, os.Remove(filepath.Join(c.Node.Shipped(), name)))
			}
		})
		linked[digest] = linked[digest] || exists(c.Node.Shipped(), name)
	}
	for _, digest := range inventories {
		if !linked[digest] { // a job that comes with it now downloads the bundle anew
			err = errors.Join(err, os.Remove(filepath.Join(c.Node.Shipped(), digest)))
		}
	}
	return err
}

func ofOrigin(origin string) func(wire.Assignment) bool {
	return func(a wire.Assignment) bool { return a.Origin == origin }
}
