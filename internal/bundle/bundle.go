// Package bundle packs a working folder for shipping, and unpacks it on a node.
//
// A bundle is a zstd-compressed tar file of folders, regular files and symbolic
// links, named by the SHA-256 of its bytes. It records no times or owners, so the
// same content gives the same name.
package bundle

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"
)

const (
	// MaxContentBytes bounds the sum of a bundle's files.
	MaxContentBytes = 256 << 20
	// MaxEntries bounds the number of its files, folders and links.
	MaxEntries = 100_000
	// MaxBytes bounds the bundle itself, which has headers and may not compress.
	MaxBytes = MaxContentBytes + 32<<20

	// The format's version, in the tar file's global header. A bundle without it is version 1.
	versionRecord, version = "RANKYARD.version", "1"
)

// Pack writes the listed files, and returns the bundle's digest.
func (l Listing) Pack(w io.Writer) (digest string, err error) {
	if err := l.checkSize(); err != nil {
		return "", err
	}
	return Digest(w, func(w io.Writer) error {
		compressor, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return err
		}
		archive := tar.NewWriter(compressor)
		err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{versionRecord: version}})
		for _, entry := range l.entries {
			if err == nil {
				err = l.packEntry(archive, entry)
			}
		}
		return cmp.Or(err, archive.Close(), compressor.Close())
	})
}

// Digest returns the name for the bytes that fill writes to w.
func Digest(w io.Writer, fill func(io.Writer) error) (string, error) {
	hash := sha256.New()
	err := fill(io.MultiWriter(w, hash))
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (l Listing) packEntry(archive *tar.Writer, e entry) (err error) {
	source := filepath.Join(l.root, e.path)
	header := &tar.Header{Name: e.path, Mode: 0o755}
	switch {
	case e.mode.IsDir():
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case e.mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = l.linkTarget(source); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case e.mode&0o100 == 0:
		header.Mode = 0o644
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, e.size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, file, e.size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being packed", e.path)
	}
	return err
}

// linkTarget makes a link into the folder relative, so that it holds in a copy.
func (l Listing) linkTarget(link string) (string, error) {
	target, err := os.Readlink(link)
	if err == nil && strings.HasPrefix(target, l.root+string(filepath.Separator)) {
		return filepath.Rel(filepath.Dir(link), target)
	}
	return target, err
}

// Bytes returns the sum of the listed files' sizes.
func (l Listing) Bytes() (total int64) {
	for _, e := range l.entries {
		total += e.size
	}
	return total
}

func (l Listing) checkSize() error {
	const advice = "Name what the job does not need in " + ignoreFile + ", and keep data on the nodes"
	if len(l.entries) > MaxEntries {
		return fmt.Errorf("%s holds %d files, and at most %d can be shipped. %s", l.root, len(l.entries), MaxEntries, advice)
	}
	if l.Bytes() <= MaxContentBytes {
		return nil
	}
	var largest strings.Builder
	bySize := slices.SortedStableFunc(slices.Values(l.entries), func(a, b entry) int { return cmp.Compare(b.size, a.size) })
	for _, e := range bySize[:min(len(bySize), 5)] {
		if e.size > 0 {
			fmt.Fprintf(&largest, "  %8s  %s\n", humanize.IBytes(uint64(e.size)), e.path)
		}
	}
	return fmt.Errorf("%s holds %s, and at most %s can be shipped. The largest files:\n%s%s",
		l.root, humanize.IBytes(uint64(l.Bytes())), humanize.IBytes(MaxContentBytes), &largest, advice)
}
