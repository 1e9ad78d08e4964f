package environ

import (
	"os"
	"strings"
	"unsafe"
)

// Replace sets the whole environment of this process, and so what the programs that it starts inherit.
func Replace(env map[string]string) {
	os.Clearenv()
	for key, value := range env {
		_ = os.Setenv(key, value) // they came from an environment
	}
}

// HideArgument overwrites a flag's value on this process's command line, where ps shows it, and returns a copy.
// Strings that were cut from the command line change with it.
func HideArgument(value string) string {
	hidden := strings.Clone(value)
	for _, argument := range os.Args[1:] {
		if hidden != "" && (argument == hidden || strings.HasSuffix(argument, "="+hidden)) {
			// On Unix, os.Args is no copy, but the very memory that the kernel shows.
			bytes := unsafe.Slice(unsafe.StringData(argument), len(argument))
			copy(bytes[len(argument)-len(hidden):], strings.Repeat("*", len(hidden)))
		}
	}
	return hidden
}
