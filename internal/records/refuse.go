package records

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	repack  = "unpack it, or pack it with gzip or zstd"
	convert = "save its records as Parquet, JSON Lines or CSV"
)

// foreignFormats are refused by name.
var foreignFormats = []struct {
	name, advice string
	offset       int
	magics       []string
	extensions   []string // for a magic so short that raw tokens may start with it
}{
	{"a bzip2 archive", repack, 4, []string{"1AY&SY", "\x17\x72\x45\x38\x50\x90"}, nil},
	{"an xz archive", repack, 0, []string{"\xfd7zXZ\x00"}, nil},
	{"an LZ4 archive", repack, 0, []string{"\x04\x22\x4d\x18"}, []string{".lz4"}},
	{"a 7-Zip archive", repack, 0, []string{"7z\xbc\xaf\x27\x1c"}, nil},
	{"a zip archive, as are .xlsx, .npz and .pt files", "unpack it, or " + convert, 0, []string{"PK\x03\x04", "PK\x05\x06"}, []string{".zip", ".npz", ".pt", ".xlsx"}},
	{"a tar archive", "unpack it", 257, []string{"ustar\x00", "ustar  \x00"}, nil},
	{"a NumPy .npy file", "write the bare array with tofile(), and give record_bytes", 0, []string{"\x93NUMPY"}, nil},
	{"an Arrow file", convert, 0, []string{"ARROW1\x00"}, nil},
	{"an Arrow stream", convert, 0, []string{"\xff\xff\xff\xff"}, []string{".arrow", ".arrows"}},
	{"a Python pickle", convert, 0, []string{"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"}, []string{".pkl", ".pickle"}},
	{"an HDF5 file", convert, 0, []string{"\x89HDF\r\n"}, nil},
	{"an old Excel or Office file", convert, 0, []string{"\xd0\xcf\x11\xe0\xa1\xb1"}, nil},
	{"a Git LFS pointer, not the data", "fetch that with `git lfs pull`", 0, []string{"version https://git-lfs.github.com/spec/"}, nil},
}

func (f *File) refuseForeign(head []byte, o Options) error {
	extension, _ := extensions(f.Name)
	for _, foreign := range foreignFormats {
		if f.Format == formatBinary && foreign.extensions != nil && !slices.Contains(foreign.extensions, extension) {
			continue
		}
		for _, magic := range foreign.magics {
			if o.Format != formatBinary && bytes.HasPrefix(head[min(foreign.offset, len(head)):], []byte(magic)) {
				return f.flaw("this is %s; %s", foreign.name, foreign.advice)
			}
		}
	}
	if f.Format != formatBinary && compressionOf(head) != "" {
		return f.flaw("this is compressed twice; unpack it once")
	}
	return nil
}

func (f *File) refuseOtherThanText(head []byte, o Options) error {
	if encoding := wideEncoding(head); encoding != "" {
		return f.flaw("this is %s text; save it as UTF-8, as with `iconv -f %[1]s -t UTF-8`", encoding)
	}
	if o.Format == formatText {
		return nil
	}
	if at := bytes.IndexByte(head, 0); at >= 0 {
		return f.notText(int64(at))
	}
	// Binary data need not hold a NUL, but no text is this rich in control codes.
	controls := 0
	for _, b := range head {
		if b < ' ' && (b < '\a' || b > '\r') && b != '\x1b' {
			controls++
		}
	}
	if controls > len(head)/20 && !utf8.Valid(head) {
		return f.flaw("this is a binary file of no known format; %s", notTextAdvice)
	}
	return nil
}

const notTextAdvice = `give record_bytes if its records have one size, or the format "text" if it is text after all`

func (f *File) notText(offset int64) error {
	return f.flaw("this is a binary file of no known format, with a NUL at byte %d of its content; %s", offset, notTextAdvice)
}

// wideEncoding names UTF-16 or UTF-32, by a byte-order mark or by plain lines among the NULs.
func wideEncoding(head []byte) string {
	switch text := string(head[:min(4, len(head))]); {
	case text == "\xff\xfe\x00\x00", text == "\x00\x00\xfe\xff":
		return "UTF-32"
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return "UTF-16"
	case bytes.IndexByte(head, 0) < 0:
		return ""
	}
	for _, encoding := range []struct {
		name   string
		shifts []int // of a unit's bytes
	}{{"UTF-32LE", []int{0, 8, 16, 24}}, {"UTF-32BE", []int{24, 16, 8, 0}}, {"UTF-16LE", []int{0, 8}}, {"UTF-16BE", []int{8, 0}}} {
		if readsAsWideText(head, encoding.shifts) {
			return encoding.name
		}
	}
	return ""
}

func readsAsWideText(head []byte, shifts []int) bool {
	ascii, hasLineEnd, units := 0, false, len(head)/len(shifts)
	for unit := range slices.Chunk(head[:units*len(shifts)], len(shifts)) {
		var r rune
		for i, shift := range shifts {
			r |= rune(unit[i]) << shift
		}
		switch {
		case r < '\t', r > '\r' && r < ' ', !utf8.ValidRune(r) && !utf16.IsSurrogate(r):
			return false
		case r < utf8.RuneSelf:
			ascii, hasLineEnd = ascii+1, hasLineEnd || r == '\n'
		}
	}
	return hasLineEnd || ascii > units/2
}
