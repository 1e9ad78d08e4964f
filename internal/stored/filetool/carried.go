package filetool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankyard/rankyard/internal/safetensors"
	"github.com/rankyard/rankyard/internal/stored"
)

// A framework's callback saves the framework's own files, as arrays of bytes.
const (
	filesEntry   = "__files__"   // their names, which all start with that of one file or folder
	weightsEntry = "__weights__" // where in them the model's tensors lie; each rank has the rows for its own files
)

// carriedFiles returns each file's tensor.
func carriedFiles(m *stored.Manifest) ([]leaf, error) {
	entry, carried := m.Entries[filesEntry]
	if !carried {
		return nil, errors.New("the checkpoint has no files: it was not saved by a framework's callback")
	}
	o, err := outlineOf(filesEntry, entry.Values[0].JSON)
	if err == nil && len(o.tensors) == 0 {
		err = errors.New("the checkpoint's list of files is empty")
	}
	return o.tensors, err
}

// wholeFile returns a transfer that lacks its Into.
func wholeFile(m *stored.Manifest, tensor string) (t stored.Transfer, _ error) {
	first := stored.Loader{Ranks: m.Ranks}
	pieces, err := m.Pieces(tensor, first)
	if err != nil {
		return t, err
	}
	t.Want = pieces[0].Unsharded()
	t.Pieces, err = m.Cover(tensor, first, t.Want)
	return t, err
}

// embedded is a row of weightsEntry.
type embedded struct {
	file, key, kind string
	shape           []int64
	at              int64
}

func (e *embedded) UnmarshalJSON(row []byte) error {
	return json.Unmarshal(row, &[]any{&e.file, &e.key, &e.kind, &e.shape, &e.at})
}

// weightsInFiles selects the stretches of the files that are the model's tensors.
func weightsInFiles(m *stored.Manifest) (*selection, error) {
	files, err := carriedFiles(m)
	if err != nil {
		return nil, err
	}
	tensors := map[string]string{}
	for _, file := range files {
		tensors[file.key] = file.tensor
	}
	s := &selection{transfers: map[string]stored.Transfer{}}
	for _, value := range m.Entries[weightsEntry].Values {
		var rows []embedded
		if err := json.Unmarshal(value.JSON, &rows); err != nil {
			return nil, fmt.Errorf("the entry %q makes no sense: %w", weightsEntry, err)
		}
		for _, row := range rows {
			if err := s.addEmbedded(m, tensors[row.file], row); err != nil {
				return nil, fmt.Errorf("the tensor %q in %s: %w", row.key, row.file, err)
			}
		}
	}
	if len(s.tensors) == 0 {
		return nil, errors.New("the framework has saved the weights in a form of its own; get its files with --files")
	}
	return s, nil
}

func (s *selection) addEmbedded(m *stored.Manifest, fileTensor string, e embedded) error {
	kind, known := safetensors.TypeCoded(e.kind)
	if !known {
		kind, known = safetensors.TypeNamed(e.kind)
	}
	if !known {
		return fmt.Errorf("its type %s cannot be exported to safetensors", e.kind)
	}
	if _, taken := s.transfers[e.key]; taken || e.key == safetensors.MetadataKey {
		return errors.New("its key is taken")
	}
	if err := (stored.Array{Type: kind.Name, ItemBytes: kind.Bytes, Shape: e.shape}).Check(); err != nil {
		return err
	}
	t, err := wholeFile(m, fileTensor)
	if err != nil {
		return err
	}
	tensor := safetensors.Tensor{Name: e.key, Type: kind, Shape: e.shape}
	t.Want.Whole, t.Want.Shape, t.Want.Offset = t.Want.Shape, []int64{tensor.Bytes()}, []int64{e.at}
	if t.Pieces, err = m.Cover(fileTensor, stored.Loader{Ranks: m.Ranks}, t.Want); err != nil {
		return err
	}
	s.tensors, s.transfers[e.key] = append(s.tensors, tensor), t
	return nil
}

// Unpacked tells what ExportFiles has written.
type Unpacked struct {
	Step  int64
	Path  string // of the framework's checkpoint
	Bytes int64
}

// ExportFiles puts a framework's own checkpoint into a folder. It appears whole or not at all, and replaces nothing.
func ExportFiles(ctx context.Context, from Path, folder string, watcher Watcher) (none Unpacked, _ error) {
	reader, err := from.open(ctx, watcher)
	if err != nil {
		return none, err
	}
	files, err := carriedFiles(reader.Manifest)
	if err != nil {
		return none, err
	}
	top, _, _ := strings.Cut(files[0].key, "/")
	done := Unpacked{Step: reader.Manifest.Step, Path: filepath.Join(folder, top)}
	transfers := make([]stored.Transfer, len(files))
	for i, file := range files {
		if !filepath.IsLocal(file.key) {
			return none, fmt.Errorf("the checkpoint has a file %q, which would lie outside its folder", file.key)
		}
		if transfers[i], err = wholeFile(reader.Manifest, file.tensor); err != nil {
			return none, err
		}
		done.Bytes += transfers[i].Want.Bytes()
	}
	if _, err := os.Lstat(done.Path); err == nil {
		return none, fmt.Errorf("%s: %w; name another folder", done.Path, fs.ErrExist)
	}

	draft := filepath.Join(folder, "."+stored.NewToken()+".tmp")
	defer os.RemoveAll(draft)
	advance, end := watcher.Begin(done.Bytes)
	defer end()
	for i, file := range files {
		name := filepath.Join(draft, file.key)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return none, err
		}
		if err := replace(name, func(into io.WriterAt) error {
			transfers[i].Into = watchedWriter{into, advance}
			return reader.Fill(ctx, transfers[i:][:1])
		}); err != nil {
			return none, err
		}
	}
	return done, os.Rename(filepath.Join(draft, top), done.Path)
}
