package arrayfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// A .npy file is the magic, a version in two bytes, the header's length, the header, and the data.
const (
	npyMagic          = "\x93NUMPY"
	npyLengthAt       = 8
	npyAlignment      = 64
	npyMaxAxes        = 64
	npyMaxHeaderBytes = 1 << 20
)

func openNpy(file io.ReaderAt, size int64, start []byte) (*File, error) {
	text, dataAt, err := readNpyHeader(file, size, start)
	if err != nil {
		return nil, err
	}
	f, err := parseNpyHeader(string(text))
	if err != nil {
		return nil, err
	}
	_, need, err := f.measure()
	if err != nil {
		return nil, err
	}
	if have := size - dataAt; have < need {
		return nil, fmt.Errorf("it is cut short: it has %d bytes of data, and %.200s needs %d", have, f.Array, need)
	} else if have > need {
		return nil, trailing(file, dataAt+need, size)
	}
	f.file, f.dataAt = file, dataAt
	return f, nil
}

func readNpyHeader(file io.ReaderAt, size int64, start []byte) (text []byte, dataAt int64, _ error) {
	if size < npyLengthAt+4 {
		return nil, 0, fmt.Errorf("it is cut short: it ends at byte %d, within its header", size)
	}
	var textAt, length int64
	switch major, minor := start[len(npyMagic)], start[len(npyMagic)+1]; {
	case major < 1 || major > 3 || minor != 0:
		return nil, 0, fmt.Errorf("it is in version %d.%d of the .npy format; 1.0, 2.0 and 3.0 are supported", major, minor)
	case major == 1:
		textAt, length = npyLengthAt+2, int64(binary.LittleEndian.Uint16(start[npyLengthAt:]))
	default:
		textAt, length = npyLengthAt+4, int64(binary.LittleEndian.Uint32(start[npyLengthAt:]))
	}
	switch dataAt = textAt + length; {
	case dataAt > size:
		return nil, 0, fmt.Errorf("it is cut short: it has %d bytes, and its header alone needs %d", size, dataAt)
	case length > npyMaxHeaderBytes:
		return nil, 0, fmt.Errorf("its header has %d bytes, and the limit is %d", length, npyMaxHeaderBytes)
	case dataAt <= int64(len(start)):
		return start[textAt:dataAt], dataAt, nil
	}
	text = make([]byte, length)
	return text, dataAt, readAt(file, text, textAt)
}

func trailing(file io.ReaderAt, end, size int64) error {
	next := make([]byte, len(npyMagic))
	if size-end >= int64(len(next)) && readAt(file, next, end) == nil && bytes.Equal(next, []byte(npyMagic)) {
		return fmt.Errorf("it goes on after its array, with another at byte %d, as several numpy.save calls on one file leave; give each its own file", end)
	}
	return fmt.Errorf("it goes on after its array, from byte %d to %d", end, size)
}

// NpyHeader returns all that comes before an array's little-endian, C-ordered data in a .npy file.
func NpyHeader(a Array) ([]byte, error) {
	e, _, err := a.measure()
	switch {
	case err != nil:
		return nil, err
	case e == bfloat16 || e.kind == opaque:
		return nil, fmt.Errorf("a .npy file cannot hold %s, which NumPy lacks; use safetensors", a.Type)
	case len(a.Shape) > npyMaxAxes:
		return nil, fmt.Errorf("a .npy file cannot hold %d axes, as NumPy's limit is %d; use safetensors", len(a.Shape), npyMaxAxes)
	}
	order := "<"
	if e.bytes == 1 {
		order = "|"
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': %s, }", order, e.npyCode(), tuple(a.Shape))
	text += strings.Repeat(" ", -(npyLengthAt+2+len(text)+1)&(npyAlignment-1)) + "\n"
	// With so few axes, version 1.0 always has room.
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...), nil
}
