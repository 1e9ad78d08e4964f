// Package tail reads the end of a log file, for quoting in an error.
package tail

import (
	"io"
	"os"
	"strings"
)

const maxBytes = 2048

// Size returns the file's size now, from which Since can read later.
func Size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Since returns the last lines that were written after an offset, or "" if it cannot.
func Since(path string, offset int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := max(offset, Size(path)-maxBytes)
	data, _ := io.ReadAll(io.NewSectionReader(file, start, maxBytes))
	text := string(data)
	if _, whole, found := strings.Cut(text, "\n"); found && start > offset {
		text = whole
	}
	return strings.TrimSpace(text)
}
