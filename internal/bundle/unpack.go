package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
)

// Unpack writes a bundle's content into an existing folder. Whatever the bundle
// holds, nothing is written outside that folder or beyond the size limits.
func Unpack(bundle io.Reader, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return eachEntry(bundle, func(header *tar.Header, content io.Reader) error { return unpackEntry(root, header, content) })
}

func eachEntry(bundle io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	decompressor, err := zstd.NewReader(bundle, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	archive := tar.NewReader(decompressor)
	room := int64(MaxContentBytes)
	for entries := 0; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the bundle is not a zstd-compressed tar file: %w", err)
		}
		if room -= header.Size; room < 0 || entries > MaxEntries {
			return errors.New("the bundle unpacks to more than the size limit")
		}
		if err := visit(header, archive); err != nil {
			return fmt.Errorf("unpacking %q: %w", header.Name, err)
		}
	}
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		if found, stated := header.PAXRecords[versionRecord]; stated && found != version {
			return fmt.Errorf("the bundle has format %s, and this release reads %s", found, version)
		}
		return nil
	}
	name := path.Clean(header.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode&0o111|0o644))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	default:
		return errors.New("a bundle holds only folders, regular files and symbolic links")
	}
}
