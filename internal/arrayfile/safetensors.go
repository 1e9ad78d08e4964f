package arrayfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankyard/rankyard/internal/safetensors"
)

const namesListed = 20

func openSafetensors(file io.ReaderAt, size int64, key string) (*File, error) {
	header, err := safetensors.Read(file, size)
	if err != nil {
		return nil, err
	}
	all := header.Tensors
	for _, t := range all {
		if t.Name == key || key == "" && len(all) == 1 {
			return &File{Array: Array{t.Type.Name, t.Shape}, file: file, dataAt: t.At}, nil
		}
	}
	switch {
	case len(all) == 0:
		return nil, errors.New("it holds no tensors")
	case key == "":
		return nil, fmt.Errorf("it holds %d tensors, so a key must pick one: %s", len(all), names(all))
	}
	return nil, fmt.Errorf("it has no tensor %.200q, only %s", key, names(all))
}

func names(tensors []safetensors.Tensor) string {
	quoted := make([]string, len(tensors))
	for i, t := range tensors {
		quoted[i] = fmt.Sprintf("%.200q", t.Name)
	}
	slices.Sort(quoted)
	if more := len(quoted) - namesListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted[:namesListed], ", "), more)
	}
	return strings.Join(quoted, ", ")
}

// SafetensorsHeader returns all that comes before an array's data in a file that holds it alone.
func SafetensorsHeader(a Array, key string) ([]byte, error) {
	if _, _, err := a.measure(); err != nil {
		return nil, err
	}
	t, known := safetensors.TypeNamed(a.Type)
	if !known {
		return nil, fmt.Errorf("a safetensors file cannot hold %s; use .npy", a.Type)
	}
	if key == safetensors.MetadataKey || !utf8.ValidString(key) {
		return nil, fmt.Errorf("a safetensors file cannot have a tensor named %.200q", key)
	}
	header, _ := safetensors.Lay([]safetensors.Tensor{{Name: key, Type: t, Shape: a.Shape}}, nil)
	return header, nil
}
