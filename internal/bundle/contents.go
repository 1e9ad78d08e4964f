package bundle

import (
	"archive/tar"
	"io"
	"io/fs"
	"path"

	"github.com/cespare/xxhash/v2"
)

// Content is enough of a bundle's entry to tell whether its copy has changed.
type Content struct {
	Type   fs.FileMode
	Bytes  int64
	Hash   uint64 // XXH64
	Target string // of a link
}

// Contents returns a bundle's entries by their paths.
func Contents(bundle io.Reader) (map[string]Content, error) {
	contents := map[string]Content{}
	hash, buffer := xxhash.New(), make([]byte, 32<<10)
	return contents, eachEntry(bundle, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeXGlobalHeader {
			return nil
		}
		hash.Reset()
		_, err := io.CopyBuffer(hash, content, buffer)
		contents[path.Clean(header.Name)] = Content{header.FileInfo().Mode().Type(), header.Size, hash.Sum64(), header.Linkname}
		return err
	})
}
