//go:build linux

package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/rankyard/rankyard/internal/stored"
)

// holder is a runner that has some of a sealed save in memory.
type holder struct {
	member
	Mirrored *member `json:"mirrored,omitempty"` // whose pieces it also has, if nobody else does
}

func (h holder) has(piece *stored.Piece) bool {
	return h.hasAny(piece.Ranks) || h.Mirrored != nil && h.Mirrored.hasAll(piece.Ranks)
}

// wholeIn reports whether the holders have all of a save between them.
func wholeIn(m *stored.Manifest, holders []holder) bool {
	for _, tensor := range m.Tensors {
		for _, piece := range tensor.Pieces {
			if !slices.ContainsFunc(holders, func(h holder) bool { return h.has(piece) }) {
				return false
			}
		}
	}
	return true
}

// memoryCopy is a holder's memory, as a stored.Source.
type memoryCopy struct {
	holder
	folder *folder
	id     stored.ID
	lost   atomic.Bool // so that a dead node is waited for only once
}

func (c *memoryCopy) Describe(int) string { return "the copy in the memory of " + c.Node }

func (c *memoryCopy) ReadAt(ctx context.Context, file int, p []byte, offset int64) error {
	v := c.folder.vault
	if c.Peer == v.config.Self {
		return c.folder.readMemory(c.id, file, p, offset)
	}
	if c.lost.Load() {
		return fs.ErrNotExist
	}
	query := url.Values{"folder": {c.folder.key}, "id": {c.id.String()}, "range": {fmt.Sprint(file), fmt.Sprint(offset), fmt.Sprint(len(p))}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Address+"/memory?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	response, err := v.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fs.ErrNotExist
		}
		_, err = io.ReadFull(response.Body, p)
	}
	if err != nil && ctx.Err() == nil {
		c.lost.Store(true)
		return fs.ErrNotExist
	}
	return err
}

func (f *folder) readMemory(id stored.ID, file int, p []byte, offset int64) error {
	if s := f.held(id); s != nil && s.readAt(file, p, offset) == nil {
		return nil
	}
	return fs.ErrNotExist // a rank that streamed it may have gone
}

func (v *Vault) serveMemory(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var numbers [3]int64
	for i, text := range query["range"][:min(len(query["range"]), len(numbers))] {
		numbers[i], _ = strconv.ParseInt(text, 10, 64) // or 0
	}
	id, _ := stored.ParseID(query.Get("id")) // or one that is not held
	file, offset, length := int(numbers[0]), numbers[1], numbers[2]
	span, giveBack := stored.BorrowSpan()
	defer giveBack()
	f := v.folder(query.Get("folder"))
	if f == nil || length < 1 || length > int64(len(span)) || f.readMemory(id, file, span[:length], offset) != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", fmt.Sprint(length))
	_, _ = w.Write(span[:length]) // the caller notices
}

// reader tries this node's memory, then that of a few others, and then the rest.
func (f *folder) reader(m *stored.Manifest, holders []holder, rest ...stored.Source) stored.Reader {
	// Each node starts with itself and goes round, so that not all ask the same.
	own := max(slices.IndexFunc(holders, func(h holder) bool { return h.Peer == f.vault.config.Self }), 0)
	var copies []*memoryCopy
	for _, h := range slices.Concat(holders[own:], holders[:own]) {
		copies = append(copies, &memoryCopy{holder: h, folder: f, id: m.ID})
	}
	return stored.Reader{Manifest: m, Sources: func(piece *stored.Piece) (sources []stored.Source) {
		for _, c := range copies {
			if len(sources) < 4 && c.has(piece) {
				sources = append(sources, c)
			}
		}
		return append(sources, rest...)
	}}
}

// mirrorOrder names the node whose pieces to copy. What several nodes have is safe already.
type mirrorOrder struct {
	ID   stored.ID `json:"id"`
	From member    `json:"from"`
}

func (f *folder) mirror(ctx context.Context, order mirrorOrder) (nothing, error) {
	s, m := f.sealed(order.ID)
	if m == nil {
		return nothing{}, errGone
	}
	var transfers []stored.Transfer
	var size int64
	for _, tensor := range m.Tensors {
		for _, piece := range tensor.Pieces {
			if order.From.hasAll(piece.Ranks) && piece.Bytes() > 0 {
				transfers, size = append(transfers, stored.Transfer{Want: piece.Array, Pieces: []*stored.Piece{piece}}), size+piece.Bytes()
			}
		}
	}
	b, grown, err := f.reserve(s.Slot, mirrorBuffer, size)
	if !grown {
		return nothing{}, cmp.Or(err, error(errNoRoom))
	}
	// In the files' order, so that a second go writes the same bytes to the same places.
	slices.SortFunc(transfers, func(a, b stored.Transfer) int {
		return cmp.Or(cmp.Compare(a.Pieces[0].File, b.Pieces[0].File), cmp.Compare(a.Pieces[0].At, b.Pieces[0].At))
	})
	spots, offset := map[int][]spot{}, int64(0)
	for i, t := range transfers {
		piece := t.Pieces[0]
		transfers[i].Into = io.NewOffsetWriter(mirrorWriter{s, b}, offset)
		spots[piece.File], offset = append(spots[piece.File], spot{piece.At, piece.Bytes(), b, offset}), offset+piece.Bytes()
	}
	if err := f.reader(m, []holder{{member: order.From}}).Fill(ctx, transfers); err != nil {
		return nothing{}, err
	}
	s.add(spots)
	f.Change(func() { s.mirrors = true })
	return nothing{}, nil
}

type mirrorWriter struct {
	save   *save
	buffer *buffer
}

func (w mirrorWriter) WriteAt(p []byte, offset int64) (n int, err error) {
	err = w.save.use(func() error {
		n = copy(w.buffer.mapping[offset:], p)
		return nil
	})
	return n, err
}

// sealed returns no manifest unless the node holds the save, and knows that.
func (f *folder) sealed(id stored.ID) (*save, *stored.Manifest) {
	f.Lock()
	defer f.Unlock()
	if s := f.find(id); s != nil {
		return s, s.manifest
	}
	return nil, nil
}

// writeOrder has a node write one of a save's files.
type writeOrder struct {
	ID      stored.ID `json:"id"`
	File    int       `json:"file"`
	Holders []holder  `json:"holders"`
	To      site      `json:"to"`
	Dir     string    `json:"dir"`
}

func (f *folder) write(ctx context.Context, order writeOrder) (nothing, error) {
	_, m := f.sealed(order.ID)
	if m == nil {
		return nothing{}, errGone
	}
	place, err := f.place(order.To)
	if err != nil {
		return nothing{}, err
	}
	content := f.reader(m, order.Holders).Content(ctx, order.File)
	return nothing{}, place.Store.Put(ctx, path.Join(order.Dir, m.Files[order.File].Name), content)
}
