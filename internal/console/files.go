package console

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rankyard/rankyard/api/client"
)

// A folder with more files, such as a virtual environment, takes one row.
const mostFilesShown = 100

// NodeFile is a file on one node.
type NodeFile struct {
	Node string `json:"node"`
	client.File
}

// Files prints a table of files that lie below top, in the order of a walk.
func (c *Console) Files(files []NodeFile, top string) {
	rows := [][]string{{"NODE", "SIZE", "MODIFIED", "PATH"}}
	for len(files) > 0 {
		branch, count := branchOf(files[0].Path, top), 1
		for count < len(files) && files[count].Node == files[0].Node && branchOf(files[count].Path, top) == branch {
			count++
		}
		if count > mostFilesShown {
			rows = append(rows, summaryRow(files[:count], branch))
		} else {
			for _, file := range files[:count] {
				rows = append(rows, fileRow(file))
			}
		}
		files = files[count:]
	}
	c.Table(rows)
}

// branchOf returns the entry of top that is the file, or holds it.
func branchOf(file, top string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(file, top+"/"), "/")
	return path.Join(top, first)
}

func fileRow(file NodeFile) []string {
	size, name := "-", file.Path
	switch file.Type {
	case client.FileTypeFile:
		size = humanize.IBytes(uint64(file.Bytes))
	case client.FileTypeLink:
		name += " -> " + file.Target
	}
	if file.Error != "" {
		name += " (" + file.Error + ")"
	}
	return []string{file.Node, size, humanize.Time(file.ModifiedAt), name}
}

func summaryRow(files []NodeFile, folder string) []string {
	var bytes int64
	var newest time.Time
	for _, file := range files {
		if bytes += file.Bytes; file.ModifiedAt.After(newest) {
			newest = file.ModifiedAt
		}
	}
	return []string{files[0].Node, humanize.IBytes(uint64(bytes)), humanize.Time(newest), fmt.Sprintf("%s/ (%d files)", folder, len(files))}
}

// FolderSize is how much a job's folder holds on one node.
type FolderSize struct {
	node, path string
	files      int
	bytes      int64
}

// SizeOf sums a listing.
func SizeOf(node string, listing client.FileListing) FolderSize {
	size := FolderSize{node: node, path: listing.Folder}
	for _, file := range listing.Items {
		if size.bytes += file.Bytes; file.Type != client.FileTypeFolder {
			size.files++
		}
	}
	return size
}

// FolderSizes prints a table of them.
func (c *Console) FolderSizes(sizes []FolderSize) {
	rows := [][]string{{"NODE", "SIZE", "FILES", "FOLDER"}}
	for _, size := range sizes {
		rows = append(rows, []string{size.node, humanize.IBytes(uint64(size.bytes)), strconv.Itoa(size.files), size.path})
	}
	c.Table(rows)
}
