//go:build linux

package tensorboard

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What a search looks at, however much data there is.
const maxFolders, maxEntriesOfFolder, maxEntries = 1000, 1000, 20_000

// filesNear lists files below a folder, the shallowest first, leaving out hidden folders and those that look like data.
func filesNear(root string) iter.Seq[string] {
	return func(yield func(string) bool) {
		folders, entriesLeft := []string{root}, maxEntries
		for i := 0; i < min(len(folders), maxFolders) && entriesLeft > 0; i++ {
			entries := firstEntries(folders[i])
			if entriesLeft -= len(entries); len(entries) == maxEntriesOfFolder && i > 0 {
				continue
			}
			for _, entry := range slices.Backward(entries) { // runs are named by date or number, and the newest matter
				path := filepath.Join(folders[i], entry.Name())
				if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
					folders = append(folders, path)
				} else if entry.Type().IsRegular() && !yield(path) {
					return
				}
			}
		}
	}
}

func firstEntries(path string) []os.DirEntry {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxEntriesOfFolder) // whatever could be read is all there is to go by
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}
