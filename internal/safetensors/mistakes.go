package safetensors

import (
	"bytes"
	"errors"
	"regexp"
)

const (
	telltaleBytes = 64
	convertAdvice = "; if you trust it, convert it with safetensors.torch.save_file(torch.load(FILE), OUT)"
)

// ErrJSON is Read's error for a file that is JSON alone, as a sharded model's index is.
var ErrJSON = errors.New("it is JSON, not a safetensors file")

var webPage = regexp.MustCompile(`^\s*<(?i:!doctype|html|\?xml)`)

// mistakenFor names what a file is, by its start. Ask only about one that
// does not parse, since a header's length can look like any of these.
func mistakenFor(start []byte) error {
	begins := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case len(start) == 0:
		return errors.New("it is empty")
	case len(start) > lengthBytes && string(start[4:lengthBytes+1]) == "\x00\x00\x00\x00{":
		return nil
	case begins("PK\x03\x04"):
		return errors.New("it is a zip archive, as torch.save writes, not a safetensors file" + convertAdvice)
	case len(start) > 2 && start[0] == 0x80 && start[1] >= 2 && start[1] <= 5 && start[2] != 0:
		return errors.New("it is a pickle, not a safetensors file" + convertAdvice)
	case begins("version https://git-lfs"):
		return errors.New("it is a Git LFS pointer, not the file itself; fetch that with: git lfs pull")
	case begins("GGUF"):
		return errors.New("it is a GGUF file, not a safetensors file")
	case begins("\x93NUMPY"):
		return errors.New("it is a NumPy array, not a safetensors file")
	case webPage.Match(start):
		return errors.New("it is a web page, not a safetensors file; its download may have failed")
	case begins("{") && !bytes.ContainsRune(start, 0):
		return ErrJSON
	}
	return nil
}
