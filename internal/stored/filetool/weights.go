package filetool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankyard/rankyard/internal/safetensors"
)

// weights are the tensors of a safetensors file, or of those that a sharded model's index names.
type weights struct {
	tensors map[string]weight
	tied    []string // the keys that only the metadata has
	files   []*os.File
}

type weight struct {
	safetensors.Tensor
	file *os.File
}

func (w *weights) close() {
	for _, file := range w.files {
		_ = file.Close()
	}
}

// open must be followed by close, even if it fails.
func (w *weights) open(name string) error {
	w.tensors = map[string]weight{}
	err := w.addFile(name)
	if errors.Is(err, safetensors.ErrJSON) {
		err = w.addShards(w.files[0])
	}
	if err == nil && len(w.tensors) == 0 {
		return fmt.Errorf("%s has no tensors", name)
	}
	return err
}

func (w *weights) addFile(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name a safetensors file, or a sharded model's index.json", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	w.files = append(w.files, file)
	header, err := safetensors.Read(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, t := range header.Tensors {
		if other, taken := w.tensors[t.Name]; taken {
			return fmt.Errorf("both %s and %s have the tensor %q", other.file.Name(), name, t.Name)
		}
		w.tensors[t.Name] = weight{t, file}
	}
	// Of tied weights safetensors.torch.save_model keeps one, and maps the others' keys to its key.
	for _, key := range slices.Sorted(maps.Keys(header.Metadata)) {
		_, taken := w.tensors[key]
		if kept, has := w.tensors[header.Metadata[key]]; has && !taken && key != "format" {
			w.tensors[key], w.tied = kept, append(w.tied, key)
		}
	}
	return nil
}

func (w *weights) addShards(index *os.File) error {
	var content struct {
		Files map[string]string `json:"weight_map"` // by key
	}
	if json.NewDecoder(io.LimitReader(index, safetensors.MaxHeaderBytes)).Decode(&content) != nil || len(content.Files) == 0 {
		return fmt.Errorf("%s: %w, and has no weight_map as a sharded model's index does", index.Name(), safetensors.ErrJSON)
	}
	for _, shard := range slices.Compact(slices.Sorted(maps.Values(content.Files))) {
		if !filepath.IsLocal(shard) {
			return fmt.Errorf("%s names %q, which lies outside its folder", index.Name(), shard)
		}
		if err := w.addFile(filepath.Join(filepath.Dir(index.Name()), shard)); err != nil {
			return err
		}
	}
	for key, shard := range content.Files {
		if _, has := w.tensors[key]; !has {
			return fmt.Errorf("%s lacks the tensor %q, which %s says it has", shard, key, index.Name())
		}
	}
	return nil
}
