//go:build linux

package pystack

import (
	"debug/elf"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// symbols is where a CPython's variables are, counted from the start of the
// image that holds them. They are dynamic symbols, which stripping keeps.
type symbols struct {
	runtime  uint64
	codeType uint64
	version  uint64 // 0 before 3.11
	newRef   uint64 // 0 before 3.10
}

// locate finds CPython in a process's executable or libpython, and returns where that is loaded.
func locate(pid int) (found symbols, start uint64, err error) {
	maps, err := os.ReadFile(procPath(pid, "maps"))
	if err != nil {
		return symbols{}, 0, err
	}
	executable, _ := os.Readlink(procPath(pid, "exe"))
	for line := range strings.Lines(string(maps)) {
		const addresses, offset = 0, 2
		columns, name, isFile := strings.Cut(strings.TrimSuffix(line, "\n"), "/")
		if !isFile || strings.Fields(columns)[offset] != "00000000" {
			continue
		}
		switch {
		case "/"+name == executable:
			found = symbolsOf(procPath(pid, "exe")) // which opens even after an upgrade has deleted it
		case strings.HasPrefix(path.Base(name), "libpython"):
			found = symbolsOf(procPath(pid, "root/"+name))
		}
		if found.runtime != 0 && found.codeType != 0 {
			first, _, _ := strings.Cut(strings.Fields(columns)[addresses], "-")
			start, err = strconv.ParseUint(first, 16, 64)
			return found, start, err
		}
	}
	return symbols{}, 0, errNotPython
}

type fileID struct {
	device, inode uint64
	changed       syscall.Timespec
}

var symbolCache sync.Map // from fileID to symbols

// symbolsOf returns no symbols for a file that is not a CPython.
func symbolsOf(name string) symbols {
	var stat syscall.Stat_t
	if syscall.Stat(name, &stat) != nil {
		return symbols{}
	}
	id := fileID{stat.Dev, stat.Ino, stat.Ctim}
	if known, ok := symbolCache.Load(id); ok {
		return known.(symbols)
	}
	image, err := elf.Open(name)
	if err != nil {
		return symbols{}
	}
	defer image.Close()
	found := readSymbols(image)
	symbolCache.Store(id, found)
	return found
}

func readSymbols(image *elf.File) (found symbols) {
	var start uint64 // 0 where the image is position-independent
	for _, segment := range image.Progs {
		if segment.Type == elf.PT_LOAD {
			start = segment.Vaddr - segment.Off
			break
		}
	}
	wanted := map[string]*uint64{
		"_PyRuntime": &found.runtime, "PyCode_Type": &found.codeType,
		"Py_Version": &found.version, "Py_NewRef": &found.newRef,
	}
	all, _ := image.DynamicSymbols() // a static program has none
	for _, symbol := range all {
		if place := wanted[symbol.Name]; place != nil && symbol.Section != elf.SHN_UNDEF {
			*place = symbol.Value - start
		}
	}
	return found
}
