//go:build linux

package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rankyard/rankyard/agents/nodedir"
	"github.com/rankyard/rankyard/agents/wire"
)

// A draft that has not changed for this long has lost its author.
const draftsLast = time.Hour

// Sweep removes abandoned drafts, the SDKs of earlier builds, and the records of jobs whose folders are gone.
func (c Cache) Sweep(now time.Time) (err error) {
	remove := func(path ...string) { err = errors.Join(err, os.RemoveAll(filepath.Join(path...))) }
	for _, sdk := range entriesOf(c.Node.SDKs()) {
		// Any runner may be of another build. The next one unpacks its own again, but would take half of one for whole.
		if c.isOld(sdk, now) && !isDraft(sdk) {
			aside := filepath.Join(c.Node.SDKs(), ".old-"+sdk.Name())
			c.Unless(func(wire.Assignment) bool { return true }, func() { _ = os.Rename(filepath.Join(c.Node.SDKs(), sdk.Name()), aside) })
			remove(aside)
		}
	}
	for _, folder := range []string{c.Node.Bundles(), c.Node.SDKs()} {
		for _, entry := range entriesOf(folder) {
			if isDraft(entry) && now.Sub(entry.ModTime()) > draftsLast {
				remove(folder, entry.Name())
			}
		}
	}
	for _, entry := range entriesOf(c.Node.JobFolders()) {
		if jobID, isCopy := strings.CutPrefix(entry.Name(), nodedir.UnpackingPrefix); isCopy { // no rank has run in it
			c.Unless(func(a wire.Assignment) bool { return a.Job == jobID }, func() { remove(c.Node.JobFolders(), entry.Name()) })
		}
	}
	for _, record := range entriesOf(c.Node.SetupRecords()) {
		// A job that ran in place has no folder, and if it is resumed after this, sets up again.
		if origin := record.Name(); c.isOld(record, now) && !exists(c.Node.JobFolder(origin)) {
			c.Unless(ofOrigin(origin), func() { remove(c.Node.SetupRecord(origin)) })
		}
	}
	return errors.Join(err, c.forgetShipped())
}
