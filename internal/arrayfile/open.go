package arrayfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
)

const startBytes = 4096 // holds nearly any .npy header

// File is an array in an open file.
type File struct {
	Array
	file      io.ReaderAt
	dataAt    int64
	bigEndian bool
	fortran   bool
}

var (
	safetensorsStart = regexp.MustCompile(`^\x00{4}\s*\{\s*(["}]|$)`) // after the low half of the header's length
	webPage          = regexp.MustCompile(`^\s*<(?i:!doctype|html|\?xml)`)
)

// Open tells a file's format by its content. The key picks a tensor of a safetensors file, and
// may be empty if there is just one. Errors call the file "it", to follow its name.
func Open(file io.ReaderAt, size int64, key string) (*File, error) {
	if size <= 0 {
		return nil, errors.New("it is empty")
	}
	start := make([]byte, min(size, startBytes))
	if err := readAt(file, start, 0); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(start, []byte(npyMagic)[:min(len(start), len(npyMagic))]):
		return openNpy(file, size, start)
	case len(start) > 4 && safetensorsStart.Match(start[4:]):
		return openSafetensors(file, size, key)
	}
	return nil, mistakenFor(start)
}

// mistakenFor names what a file of neither format is.
func mistakenFor(start []byte) error {
	const (
		neither = ", not a .npy or safetensors file"
		resave  = "; load it and write the array with numpy.save"
	)
	begins := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case begins("PK\x03\x04") && bytes.Contains(start[:min(len(start), 512)], []byte(".npy")):
		return errors.New("it is an .npz archive" + neither + "; unzip it to get a .npy file for each array")
	case begins("PK\x03\x04"), begins("PK\x05\x06"):
		return errors.New("it is a zip archive, as torch.save writes" + neither + resave)
	case begins("\x1f\x8b\x08"):
		return errors.New("it is compressed with gzip; unpack it first")
	case begins("version https://git-lfs"):
		return errors.New("it is a Git LFS pointer, not the file itself; fetch that with: git lfs pull")
	case begins("\x80\x02\x8a"), begins("\x80\x02c"), begins("\x80\x03c"), begins("\x80\x04\x95"), begins("\x80\x05\x95"):
		return errors.New("it is a pickle" + neither + "; if you trust it, load it and write the array with numpy.save")
	case webPage.Match(start):
		return errors.New("it is a web page" + neither + "; its download may have failed")
	}
	return errors.New("it has no .npy or safetensors header, so its type and shape are unknown; " +
		"it may be a headerless array, as tofile and numpy.memmap write" + resave)
}

// readAt fills a buffer. A ReaderAt may say EOF even when it has done so.
func readAt(file io.ReaderAt, into []byte, at int64) error {
	n, err := file.ReadAt(into, at)
	switch {
	case n == len(into):
		return nil
	case err == nil, errors.Is(err, io.EOF):
		return errors.New("it is cut short: it has shrunk since it was opened")
	}
	return err
}
