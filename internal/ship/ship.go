// Package ship sends a working folder to the server.
package ship

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rankyard/rankyard/api/client"
	"github.com/rankyard/rankyard/internal/bundle"
	"github.com/rankyard/rankyard/internal/console"
	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/scratch"
	"github.com/rankyard/rankyard/internal/words"
)

// Folder uploads a folder, unless the server has the same content, and makes it the
// job's code. Rankyard's home, which holds tokens, is never shipped with it.
func Folder(ctx context.Context, api *client.Client, out *console.Console, spec *job.Spec, folder, home string) error {
	skip := []string{home}
	for name := range spec.Links {
		skip = append(skip, filepath.Join(folder, name))
	}
	listing, err := bundle.List(folder, skip...)
	if err != nil {
		return err
	}
	if len(listing.LeftOut) > 0 {
		out.Notify("ignored, and so not shipped: " + words.List(listing.LeftOut) + "; if the nodes have one, use --link NAME=PATH")
	}
	for _, role := range spec.Roles {
		relocateScript(role, folder, listing, out)
	}
	packed, err := scratch.File("")
	if err != nil {
		return err
	}
	defer packed.Close()
	if spec.Bundle, err = listing.Pack(packed); err != nil {
		return err
	}
	if err := client.Discard(api.GetBundle(ctx, spec.Bundle)); client.StatusOf(err) != http.StatusNotFound {
		return err
	}
	size, err := packed.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	out.Notify(fmt.Sprintf("shipping %s (%s packed)", folder, humanize.IBytes(uint64(size))))
	body, done := withProgress(io.NewSectionReader(packed, 0, size), size, out.Err)
	defer done()
	return client.Discard(api.PutBundleWithBody(ctx, spec.Bundle, "application/octet-stream", body))
}

// relocateScript points a command at the copy of its script, if it named the original in full.
func relocateScript(role job.Role, folder string, listing bundle.Listing, out *console.Console) {
	at := role.ScriptIndex()
	script := filepath.Clean(role.Command[at])
	if relative, err := filepath.Rel(folder, script); err == nil && listing.Has(relative) {
		role.Command[at] = relative
		return
	}
	if _, err := os.Stat(script); at > 0 && err == nil && !listing.Has(script) {
		out.Notify(script + " is ignored or outside the working folder, and so not shipped")
	}
}

func withProgress(body io.Reader, size int64, terminal io.Writer) (_ io.Reader, done func()) {
	if !console.IsTerminal(terminal) {
		return body, func() {}
	}
	progress := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(40))
	bar := progress.AddBar(size, mpb.AppendDecorators(decor.Counters(decor.SizeB1024(0), "% .1f of % .1f")))
	return io.TeeReader(body, advancer{bar}), func() {
		bar.Abort(false) // does nothing once it is complete
		progress.Wait()
	}
}

type advancer struct{ bar *mpb.Bar }

func (a advancer) Write(p []byte) (int, error) {
	a.bar.IncrBy(len(p))
	return len(p), nil
}
