package filetool

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rankyard/rankyard/internal/storage"
	"github.com/rankyard/rankyard/internal/stored"
	"github.com/rankyard/rankyard/internal/words"
)

// Import makes a folder that has no checkpoint into one, whose only entry is a module with a file's tensors.
func Import(ctx context.Context, file string, to Path, entry string, step int64, watcher Watcher) (none Converted, _ error) {
	switch {
	case entry == "" || entry == randomEntry || !utf8.ValidString(entry):
		return none, fmt.Errorf("an entry cannot be called %q", entry)
	case step < 0:
		return none, fmt.Errorf("the step cannot be %d", step)
	case to.ID != nil:
		return none, fmt.Errorf("%s names a manifest; give a folder", to.Places[0].Describe(to.ID.ManifestName()))
	}
	var w weights
	defer w.close()
	if err := w.open(file); err != nil {
		return none, err
	}
	there, err := to.saves(ctx)
	if err != nil {
		return none, err
	}
	if at := slices.IndexFunc(there, stored.Found.Committed); at >= 0 {
		return none, fmt.Errorf("%s already has a checkpoint; import into a new folder", there[at].Location())
	}
	if len(w.tied) > 0 {
		watcher.Notify("adding the tied weights that the metadata names: " + words.List(w.tied))
	}

	var total int64
	for _, t := range w.tensors {
		total += t.Bytes()
	}
	advance, end := watcher.Begin(2 * total) // each byte is read for its checksum, and again to be stored
	defer end()
	m := &stored.Manifest{ID: stored.ID{Token: stored.NewToken()}, Step: step, Created: time.Now().UTC()}
	reader, err := w.plan(ctx, m, entry, advance)
	if err != nil {
		return none, err
	}
	return Converted{step, len(w.tensors), m.Bytes()}, commit(ctx, reader, to.Places[0].Store)
}

// plan fills in the manifest, and returns a reader of the checkpoint that it describes.
func (w *weights) plan(ctx context.Context, m *stored.Manifest, entry string, advance func(int)) (none stored.Reader, _ error) {
	part, nameOf := stored.Part{Tensors: map[string]stored.Held{}}, func(key string) string { return entry + "/" + key }
	var pairs [][2]any
	for _, key := range slices.Sorted(maps.Keys(w.tensors)) {
		held, err := w.tensors[key].hold(ctx, advance)
		if err != nil {
			return none, fmt.Errorf("the tensor %q: %w", key, err)
		}
		part.Tensors[nameOf(key)], pairs = held, append(pairs, [2]any{key, map[string]string{"tensor": nameOf(key)}})
	}
	value, _ := json.Marshal(map[string]any{"module": pairs}) // plain data
	part.Entries = map[string]stored.Given{entry: {JSON: value}}
	stored.Plan(m, []stored.Part{part})

	sources := map[*stored.Piece][]stored.Source{}
	for key, t := range w.tensors {
		piece := m.Tensors[nameOf(key)].Pieces[0]
		sources[piece] = []stored.Source{original{t, piece.At, advance}}
	}
	return stored.Reader{Manifest: m, Sources: func(p *stored.Piece) []stored.Source { return sources[p] }}, nil
}

func (w weight) hold(ctx context.Context, advance func(int)) (stored.Held, error) {
	held := stored.Held{Array: stored.Array{Type: w.Type.Name, ItemBytes: w.Type.Bytes, Shape: w.Shape}}
	span, giveBack := stored.BorrowSpan()
	defer giveBack()
	for offset := int64(0); offset < w.Bytes(); offset += int64(len(span)) {
		blocks := span[:min(int64(len(span)), w.Bytes()-offset)]
		if err := (original{w, 0, advance}).ReadAt(ctx, 0, blocks, offset); err != nil {
			return held, err
		}
		held.Checksums = held.Checksums.Append(blocks)
	}
	return held, held.Check()
}

// original is the source of one piece, in the file that is being imported.
type original struct {
	weight
	pieceAt int64
	advance func(int)
}

func (o original) ReadAt(ctx context.Context, _ int, p []byte, offset int64) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	n, err := o.file.ReadAt(p, o.At+offset-o.pieceAt)
	o.advance(n)
	return err
}

func (o original) Describe(int) string { return o.file.Name() }

// commit writes the data and then the manifest, or takes back what it wrote.
func commit(ctx context.Context, reader stored.Reader, store storage.Store) error {
	m := reader.Manifest
	manifest, err := m.Encode()
	if err == nil {
		_, err = stored.Decode(manifest) // a header may have outgrown its limit
	}
	for number := 0; err == nil && number < len(m.Files); number++ {
		err = store.Put(ctx, m.Files[number].Name, reader.Content(ctx, number))
	}
	if err == nil {
		err = store.Put(ctx, m.ID.ManifestName(), storage.Bytes(manifest))
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if store.Delete(ctx, m.ID.ManifestName()) == nil {
			for _, file := range m.Files {
				_ = store.Delete(ctx, file.Name) // without its manifest it does no harm
			}
		}
	}
	return err
}
