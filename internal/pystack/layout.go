//go:build linux

package pystack

// layout is the offsets of the fields that are read, in one version's structs.
// They are the same on amd64 and arm64. An optional field's is 0 where it is missing.
type layout struct {
	minor        int
	interpreters uint64 // _PyRuntimeState.interpreters.head
	threads      uint64 // PyInterpreterState.threads.head
	thread       threadLayout
	frame        frameLayout
	code         codeLayout
	object       objectLayout
}

type threadLayout struct {
	next   uint64
	cframe uint64 // optional; if there is one, frame is an offset into it
	frame  uint64
}

type frameLayout struct {
	previous, code, instruction uint64
	owner, bytecodeCopy         uint64 // optional
}

type codeLayout struct {
	file, name, firstLine, lines uint64
	bytecode, bytecodeCopies     uint64 // optional
}

type objectLayout struct {
	class, length, bytesData uint64
	textState, textKindBit   uint64
	asciiData, textData      uint64
}

// fixedLayouts come from offsetof, compiled against each version's headers.
var fixedLayouts = map[int]layout{
	10: {
		minor: 10, interpreters: 32, threads: 8,
		thread: threadLayout{next: 8, frame: 24},
		frame:  frameLayout{previous: 24, code: 32, instruction: 96},
		code:   codeLayout{file: 104, name: 112, firstLine: 40, lines: 120},
		object: objectLayout{class: 8, length: 16, bytesData: 32, textState: 32, textKindBit: 2, asciiData: 48, textData: 72},
	},
	11: {
		minor: 11, interpreters: 40, threads: 16,
		thread: threadLayout{next: 8, cframe: 56, frame: 8},
		frame:  frameLayout{previous: 48, code: 32, instruction: 56, owner: 69},
		code:   codeLayout{file: 112, name: 120, firstLine: 72, lines: 136, bytecode: 184},
		object: objectLayout{class: 8, length: 16, bytesData: 32, textState: 32, textKindBit: 2, asciiData: 48, textData: 72},
	},
	12: {
		minor: 12, interpreters: 40, threads: 72,
		thread: threadLayout{next: 8, cframe: 56, frame: 0},
		frame:  frameLayout{previous: 8, code: 0, instruction: 56, owner: 70},
		code:   codeLayout{file: 112, name: 120, firstLine: 68, lines: 136, bytecode: 192},
		object: objectLayout{class: 8, length: 16, bytesData: 32, textState: 32, textKindBit: 2, asciiData: 40, textData: 56},
	},
}

// readLayout returns a version's layout. From 3.13, _PyRuntime begins with
// _Py_DebugOffsets, which gives the offsets of that very build.
func readLayout(m *memory, minor int, runtime uint64) (layout, error) {
	if fixed, ok := fixedLayouts[minor]; ok {
		return fixed, nil
	}
	// Where the sections of _Py_DebugOffsets that move between versions begin.
	sections, ok := map[int]struct{ thread, frame, code, object, bytes, text uint64 }{
		13: {152, 224, 272, 352, 512, 536},
		14: {176, 248, 312, 400, 592, 616},
	}[minor]
	table := m.read(runtime, sections.text+32)
	if !ok || len(table) == 0 || string(table[:8]) != "xdebugpy" {
		return layout{}, errVersion
	}
	field := func(section, index uint64) uint64 { return table.word(section + 8*index) }
	thread, frame, code, text := sections.thread, sections.frame, sections.code, sections.text
	l := layout{
		minor: minor, interpreters: table.word(40), threads: table.word(72),
		thread: threadLayout{next: field(thread, 2), frame: field(thread, 4)},
		frame:  frameLayout{previous: field(frame, 1), code: field(frame, 2), instruction: field(frame, 3), owner: field(frame, 5)},
		code:   codeLayout{file: field(code, 1), name: field(code, 2), lines: field(code, 4), firstLine: field(code, 5), bytecode: field(code, 9)},
		object: objectLayout{
			class: field(sections.object, 1), length: field(text, 2), bytesData: field(sections.bytes, 2),
			textState: field(text, 1), textKindBit: 2, asciiData: field(text, 3), textData: field(text, 3) + 16,
		},
	}
	if freeThreaded := table.word(16) != 0; freeThreaded && minor >= 14 {
		l.frame.bytecodeCopy, l.code.bytecodeCopies, l.object.textKindBit = field(frame, 7), field(code, 10), 8
	}
	return l, nil
}
