package fetch

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/api/client"
)

// Plan is a file or a folder, merged from the nodes that have it.
type Plan struct {
	LeftOut []string // notices of what cannot be copied by its nature

	source Source
	items  []item // the top first, and each folder before what it holds
}

// item is one name, with each node's file of that name.
type item struct {
	name   string // within the copy, whose top is "."
	copies []located
}

type located struct {
	node string
	client.File
}

// Plan merges listings of all files. If they disagree about one, the error is a *Conflict.
func (s Source) Plan(ctx context.Context, listings []Listing) (*Plan, error) {
	items, err := merge(listings)
	if err == nil {
		err = s.checkAgreement(ctx, items)
	}
	if err != nil {
		return nil, err
	}
	plan := &Plan{source: s}
	for _, it := range items {
		switch obstacle := it.obstacle(); {
		case obstacle == "":
			plan.items = append(plan.items, it)
		case it.name == ".":
			return nil, fmt.Errorf("%s cannot be copied: it is %s", it.copies[0].Path, obstacle)
		default:
			plan.LeftOut = append(plan.LeftOut, fmt.Sprintf("leaving out %s: it is %s", it.copies[0].Path, obstacle))
		}
	}
	return plan, nil
}

func merge(listings []Listing) ([]item, error) {
	byName := map[string][]located{}
	for _, listing := range listings {
		if len(listing.Items) == 0 {
			return nil, fmt.Errorf("%s has just been deleted on %s", listing.Path, listing.Node)
		}
		types := map[string]client.FileType{}
		for _, file := range listing.Items {
			name := nameBelow(listing.Path, file.Path)
			inPlace := name == "." || types[path.Dir(name)] == client.FileTypeFolder
			// Names that are not UTF-8 can come out alike, and are never written.
			if repeated := types[name] != "" && file.Error == ""; !fs.ValidPath(name) || !inPlace || repeated {
				return nil, fmt.Errorf("%s has listed %q, which has no place in %s", listing.Node, file.Path, listing.Path)
			}
			// Python's caches differ between nodes, and are of no use elsewhere.
			if types[name] = file.Type; !slices.Contains(strings.Split(name, "/"), "__pycache__") {
				byName[name] = append(byName[name], located{listing.Node, file})
			}
		}
	}
	items := []item{{".", byName["."]}}
	delete(byName, ".")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, item{name, byName[name]})
	}
	return items, nil
}

// nameBelow returns "" for a file that is not below top.
func nameBelow(top, file string) string {
	switch name, below := strings.CutPrefix(file, top+"/"); {
	case file == top:
		return "."
	case top == ".":
		return file
	case below:
		return name
	default:
		return ""
	}
}

func (it item) obstacle() string {
	switch file := it.copies[0]; file.Type {
	case client.FileTypeFile, client.FileTypeFolder:
		return ""
	case client.FileTypeLink:
		// Once clean, a target climbs only at its start, through real folders, and so no chain of links can lead out.
		if it.name != "." && !path.IsAbs(file.Target) && fs.ValidPath(path.Join(path.Dir(it.name), file.Target)) {
			return ""
		}
		return fmt.Sprintf("a link to %s, which is not in what is copied", file.Target)
	default:
		return "neither a file nor a folder"
	}
}
