// Package scratch makes files that are gone with their last user, however that ends.
package scratch

import (
	"cmp"
	"os"
)

// File returns a file with no name in a folder, or with "", in the system's temporary one.
func File(dir string) (*os.File, error) {
	// A kill between creating a file and removing its name would leave it behind.
	if file, err := nameless(cmp.Or(dir, os.TempDir())); err == nil {
		return file, nil
	}
	file, err := os.CreateTemp(dir, "rankyard-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
