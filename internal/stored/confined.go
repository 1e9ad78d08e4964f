package stored

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/rankyard/rankyard/internal/storage"
)

var ownerFileName = regexp.MustCompile(`(^|/)` + OwnerDir + `/(\d{6}(\.alive|\.saved)?|ping-[a-z0-9]{8})$`)

// MarkerName returns a new name for a file by which a node tests a folder.
func MarkerName() string { return OwnerDir + "/ping-" + NewToken() }

func isOurs(name string) bool {
	_, ofASave := IDOf(name)
	return ofASave || ownerFileName.MatchString(name)
}

// Confine leaves of a store only the files that are named as Rankyard names its own. It is for
// a folder that another machine has picked, which may be any.
func Confine(store storage.Store) storage.Store { return confined{store} }

type confined struct{ store storage.Store }

func onlyIfOurs(name string, use func() error) error {
	if !isOurs(name) {
		return fmt.Errorf("%w: %s is no file of a checkpoint", fs.ErrInvalid, name)
	}
	return use()
}

func (c confined) Put(ctx context.Context, name string, content storage.Content) error {
	return onlyIfOurs(name, func() error { return c.store.Put(ctx, name, content) })
}

func (c confined) Create(ctx context.Context, name string, data []byte) error {
	return onlyIfOurs(name, func() error { return c.store.Create(ctx, name, data) })
}

func (c confined) Get(ctx context.Context, name string) (data []byte, err error) {
	err = onlyIfOurs(name, func() (err error) {
		data, err = c.store.Get(ctx, name)
		return err
	})
	return data, err
}

func (c confined) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return onlyIfOurs(name, func() error { return c.store.ReadAt(ctx, name, p, offset) })
}

func (c confined) Delete(ctx context.Context, name string) error {
	return onlyIfOurs(name, func() error { return c.store.Delete(ctx, name) })
}

func (c confined) List(ctx context.Context, dir string, depth int) ([]storage.File, error) {
	files, err := c.store.List(ctx, dir, depth)
	return slices.DeleteFunc(files, func(file storage.File) bool { return !isOurs(file.Name) }), err
}

func (c confined) Sweep(ctx context.Context, depth int, chosen func(name string) bool) error {
	return c.store.Sweep(ctx, depth, func(name string) bool { return isOurs(name) && chosen(name) })
}
