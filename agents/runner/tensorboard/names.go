//go:build linux

package tensorboard

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/job"
	"github.com/rankyard/rankyard/internal/words"
)

// Folders of these names always prefix their tags, so that it does not matter which of them is written first.
var splits = []string{"train", "training", "val", "valid", "validation", "eval", "test"}

// namer names one rank's series. TensorBoard tells them apart by folder and tag, and a metric has only its name.
type namer struct {
	folders map[string]bool
	names   map[source]string
	holders map[string]string // the folder that has each name
}

type source struct{ folder, tag string }

func newNamer() *namer {
	return &namer{folders: map[string]bool{}, names: map[source]string{}, holders: map[string]string{}}
}

// add notes a folder that the rank writes to.
func (n *namer) add(folder string) { n.folders[folder] = true }

// name never changes its answer.
func (n *namer) name(folder, tag string) string {
	if name, known := n.names[source{folder, tag}]; known {
		return name
	}
	name := n.preferred(folder, cmp.Or(tag, "untitled"))
	if holder, taken := n.holders[name]; taken && holder != folder {
		name = distinctPart(folder, holder) + "/" + tag
	}
	if holder, taken := n.holders[name]; taken && holder != folder {
		name = folder + "/" + tag
	}
	stored := storable(job.UsersMetricName(name))
	n.holders[name], n.names[source{folder, tag}] = folder, stored
	return stored
}

func (n *namer) preferred(folder, tag string) string {
	// add_scalars(TAG, {KEY: …}) writes TAG below the writer's folder: PyTorch's into TAG_KEY, tensorboardX's into TAG/KEY.
	for parent := filepath.Dir(folder); parent != "/"; parent = filepath.Dir(parent) {
		for _, prefix := range []string{strings.ReplaceAll(tag, "/", "_") + "_", tag + "/"} {
			if key, is := strings.CutPrefix(folder, parent+"/"+prefix); is && n.folders[parent] {
				return tag + "/" + key
			}
		}
	}
	if split := filepath.Base(folder); slices.Contains(splits, split) && !strings.Contains(tag, "/") {
		return split + "/" + tag
	}
	return tag
}

// distinctPart returns a folder's path from where it parts from another's, or its name if it holds the other.
func distinctPart(folder, other string) string {
	common := filepath.Dir(folder)
	for common != "/" && !strings.HasPrefix(other+"/", common+"/") {
		common = filepath.Dir(common)
	}
	return strings.TrimPrefix(folder[len(common):], "/")
}

// storable gives a name that must be cut or mended a checksum, to keep it apart from others like it.
func storable(name string) string {
	mended := words.Storable(name)
	if mended == name && len(name) <= job.MaxMetricNameBytes {
		return name
	}
	suffix := fmt.Sprintf("~%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.ToValidUTF8(mended[:min(len(mended), job.MaxMetricNameBytes-len(suffix))], "") + suffix
}
