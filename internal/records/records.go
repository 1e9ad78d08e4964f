// Package records finds, splits, reads and writes files of records: text, JSON Lines, CSV, TSV,
// Parquet and fixed-size binary, on a disk or in S3, plain or compressed.
//
// Each node finds its files, and NewPlan cuts them into splits. Some node that has a split surveys
// it, Resolve gives every split its count of records, and from then on any split can be read alone.
package records

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankyard/rankyard/internal/storage"
)

const (
	formatText    = "text"
	formatJSONL   = "jsonl"
	formatCSV     = "csv"
	formatTSV     = "tsv"
	formatParquet = "parquet"
	formatBinary  = "binary"
)

var formats = []string{formatText, formatJSONL, formatCSV, formatTSV, formatParquet, formatBinary}

// Options say how to read the files.
type Options struct {
	Format      string   `json:"format,omitempty"`       // "" means by extension and content
	RecordBytes int64    `json:"record_bytes,omitempty"` // the size of each record of a binary file
	Columns     []string `json:"columns,omitempty"`      // of Parquet; none means all
	Native      bool     `json:"native,omitempty"`       // Parquet rows are for a Writer, not JSON
}

// Check reports options that are wrong whatever the files.
func (o Options) Check() error {
	switch {
	case o.Format != "" && !slices.Contains(formats, o.Format):
		return fmt.Errorf("there is no format %q; there are %s", o.Format, strings.Join(formats, ", "))
	case o.RecordBytes < 0:
		return fmt.Errorf("record_bytes is %d, and must be positive", o.RecordBytes)
	case o.Format == formatBinary && o.RecordBytes == 0:
		return errors.New("the binary format needs record_bytes, the size of one record")
	case o.RecordBytes > 0 && o.Format != "" && o.Format != formatBinary:
		return fmt.Errorf("record_bytes is for the binary format, not for %s", o.Format)
	}
	for i, column := range o.Columns {
		if slices.Contains(o.Columns[:i], column) {
			return fmt.Errorf("the column %q is chosen twice", column)
		}
	}
	return nil
}

// Node is how one node resolves names. "~" is the environment's HOME.
type Node struct {
	Workdir     string
	Environment storage.Environment
}

// File is a file that a pattern matched, and what a first look at it showed.
type File struct {
	Name        string `json:"name"`    // as matched, so that it is the same on all nodes
	Pattern     int    `json:"pattern"` // which one matched it
	Bytes       int64  `json:"bytes"`
	Sample      uint32 `json:"sample"` // a checksum of its head, middle and tail
	Format      string `json:"format"`
	Compression string `json:"compression,omitempty"`
	Empty       bool   `json:"empty,omitempty"` // it holds nothing, so it goes with any format

	// These are not in a Plan, which has only files that can be read, each under one name.
	Alias    string `json:"alias,omitempty"`    // the name that was matched, if the file goes by another
	Dangling bool   `json:"dangling,omitempty"` // it is a link to nothing, at least on this node
	Hint     string `json:"hint,omitempty"`     // it is no file, but says why the pattern matched none

	LoneCR        bool   `json:"lone_cr,omitempty"`        // lines end in a carriage return
	PreambleBytes int64  `json:"preamble_bytes,omitempty"` // a byte-order mark and a header, unpacked
	PreambleLines int64  `json:"preamble_lines,omitempty"`
	Delimiter     byte   `json:"delimiter,omitempty"`
	Header        []byte `json:"header,omitempty"` // not in a Plan, which has one for all

	Schema    []byte  `json:"schema,omitempty"`     // likewise
	RowGroups []int64 `json:"row_groups,omitempty"` // each one's stored bytes in the chosen columns
}

func isTable(format string) bool { return format == formatCSV || format == formatTSV }

// family is the same for formats whose records are cut in the same way.
func family(format string) string {
	switch format {
	case formatJSONL:
		return formatText
	case formatTSV:
		return formatCSV
	}
	return format
}

// A flaw is a fault in a file's content, unlike a failure to reach it.
type flaw struct{ file, what string }

func (f *flaw) Error() string { return f.file + ": " + f.what }

func (f *File) flaw(format string, args ...any) error {
	return &flaw{f.Name, fmt.Sprintf(format, args...)}
}

func (f *File) changed(how string) error {
	return fmt.Errorf("%s changed while it was being read: %s", f.Name, how)
}
