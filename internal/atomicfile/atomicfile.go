// Package atomicfile writes private files that are never seen half-written.
package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Write gives the file what fill writes, or leaves it as it was. The new content
// survives a power cut.
func Write(path string, fill func(io.Writer) error) error {
	return replace(path, func(file *os.File) error {
		if err := fill(file); err != nil {
			return err
		}
		return file.Sync()
	})
}

// WriteJSON is Write for a JSON document.
func WriteJSON(path string, value any) error {
	return Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// WriteJSONUnsynced does not wait for the disk. It is for facts about processes,
// which a power cut ends too.
func WriteJSONUnsynced(path string, value any) error {
	return replace(path, func(file *os.File) error { return json.NewEncoder(file).Encode(value) })
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func replace(path string, fill func(*os.File) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
