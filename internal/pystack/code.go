//go:build linux

package pystack

import "encoding/binary"

const (
	maxCodes = 4096 // that are remembered
	maxName  = 512  // characters
)

// code is a code object, which never changes, and what is known of it.
type code struct {
	file, name string
	firstLine  int
	lineTable  []byte
	verdict    verdict
	waitsAt    map[int]bool // by line; see callsWait
}

// codeID is more than a code object's address, which another may get when it is freed.
type codeID struct {
	address, file, name, lines uint64
	firstLine                  int
}

// hidden is true of Rankyard's launcher, and of the shim that 3.13 puts around __init__.
func (c *code) hidden() bool { return c.file == "<rankyard>" || c.file == "__init__" }

// codeAt returns nil, and sets py.torn, if there is no code object at the address.
func (py *interpreter) codeAt(address uint64) *code {
	l := &py.code
	head := py.read(address, max(l.file, l.name, l.lines, l.firstLine)+8)
	if py.torn = py.torn || head.word(py.object.class) != py.codeType; py.torn {
		return nil
	}
	id := codeID{address, head.word(l.file), head.word(l.name), head.word(l.lines), head.int(l.firstLine)}
	if c, ok := py.codes[id]; ok {
		return c
	}
	c := &code{file: py.text(id.file), name: py.text(id.name), firstLine: id.firstLine, lineTable: py.bytes(id.lines)}
	if py.torn {
		return nil
	}
	c.verdict = verdictOn(c.file, c.name)
	if len(py.codes) == maxCodes {
		clear(py.codes)
	}
	py.codes[id] = c
	return c
}

func (py *interpreter) bytes(address uint64) []byte {
	return py.read(address+py.object.bytesData, py.word(address+py.object.length))
}

// text reads a str, whose characters are 1, 2 or 4 bytes wide.
func (py *interpreter) text(address uint64) string {
	const kindMask, compactFlag, asciiFlag = 7, 8, 16
	l := &py.object
	head := py.read(address, l.asciiData)
	state, length := head.word(l.textState)>>l.textKindBit, min(head.word(l.length), maxName)
	width, start := state&kindMask, l.textData
	if state&compactFlag == 0 || width == 0 || width > 4 {
		return "?" // a subclass, which keeps its characters elsewhere
	}
	if state&asciiFlag != 0 {
		start = l.asciiData
	}
	var runes []rune
	for data := py.read(address+start, length*width); len(data) > 0; data = data[width:] {
		var character [4]byte
		copy(character[:], data[:width])
		runes = append(runes, rune(binary.LittleEndian.Uint32(character[:])))
	}
	return string(runes)
}
