//go:build linux

// Package cache bounds what a node keeps only to save time, and clears away what crashes have left.
// It touches no job's folder and nothing in storage.
package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
)

// Limits are for what no job on the node needs.
type Limits struct {
	Bytes int64         // of all bundles
	Age   time.Duration // since a job last came with it; 0 for none
}

// Cache is one node's.
type Cache struct {
	Node nodedir.Node
	Limits
	// Unless calls act if no assignment of the node's passes the test, and lets none arrive meanwhile.
	Unless func(needs func(wire.Assignment) bool, act func()) bool
}

// Use notes that a job has come with a bundle, whether or not that is here yet.
func (c Cache) Use(origin, digest string) error {
	_ = os.Chtimes(c.Node.Bundle(digest), time.Time{}, time.Now()) // or else it is about to be downloaded
	return c.noteShipped(origin, digest)
}

// Trim evicts the bundles that are beyond the limits, the longest unused first.
func (c Cache) Trim(now time.Time) (err error) {
	bundles := slices.DeleteFunc(entriesOf(c.Node.Bundles()), isDraft)
	slices.SortFunc(bundles, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	var total int64
	for _, b := range bundles {
		total += b.Size()
	}
	for _, b := range bundles {
		needs := func(a wire.Assignment) bool { return a.Spec.Bundle == b.Name() }
		if total <= c.Bytes && !c.isOld(b, now) || !c.Unless(needs, func() {}) {
			continue
		}
		failure := c.keepContents(b.Name())
		if failure == nil && c.Unless(needs, func() { failure = os.Remove(c.Node.Bundle(b.Name())) }) && failure == nil {
			total -= b.Size()
		}
		err = errors.Join(err, failure)
	}
	return err
}

func (c Cache) isOld(entry fs.FileInfo, now time.Time) bool {
	return c.Age > 0 && now.Sub(entry.ModTime()) > c.Age
}

// entriesOf returns what it can: a folder appears with its first entry.
func entriesOf(folder string) []fs.FileInfo {
	opened, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer opened.Close()
	entries, _ := opened.Readdir(-1)
	return entries
}

func isDraft(entry fs.FileInfo) bool { return strings.HasPrefix(entry.Name(), ".") }

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return !errors.Is(err, fs.ErrNotExist)
}
