package records

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// splitBytes enters into fingerprints, so a change would disown the datasets in checkpoints.
const splitBytes = 16 << 20

// Plan is the files of all nodes, cut into splits.
type Plan struct {
	Options   Options `json:"options"`
	Format    string  `json:"format"`
	Files     []File  `json:"files"`
	Splits    []Split `json:"splits"`
	Header    []byte  `json:"header,omitempty"` // of CSV and TSV, without a line end
	Delimiter byte    `json:"delimiter,omitempty"`
	Schema    []byte  `json:"schema,omitempty"` // of Parquet: a footer with the chosen columns and no rows
	Tagged    bool    `json:"tagged,omitempty"` // records may hold objects that stand for what JSON lacks
}

// Split is a part of a file that can be read alone. It owns the records that start in it.
type Split struct {
	File      int    `json:"file"`
	Offset    int64  `json:"offset,omitempty"`
	Bytes     int64  `json:"bytes"`               // as stored
	RowGroups [2]int `json:"row_groups,omitzero"` // from and to

	// Resolve sets the rest.
	Records  int64  `json:"records"`
	Checksum uint32 `json:"checksum"`
	Quoted   bool   `json:"quoted,omitempty"` // its first line lies within quotes
}

// NewPlan joins what each node found. It also returns, by file, the nodes that have it.
func NewPlan(patterns []string, o Options, found [][]File) (plan *Plan, holders [][]int, err error) {
	return newPlan(patterns, o, found, splitBytes)
}

func newPlan(patterns []string, o Options, found [][]File, splitBytes int64) (*Plan, [][]int, error) {
	if err := o.Check(); err != nil {
		return nil, nil, err
	}
	files, holders, err := merge(patterns, found)
	if err != nil {
		return nil, nil, err
	}
	model := files[max(0, slices.IndexFunc(files, func(f File) bool { return !f.Empty }))]
	p := &Plan{Options: o, Format: model.Format, Files: files, Header: model.Header, Delimiter: model.Delimiter, Schema: model.Schema}
	for i := range files {
		file := &files[i]
		if !file.Empty {
			if err := checkAlike(&model, file); err != nil {
				return nil, nil, err
			}
			if file.Format == formatText {
				p.Format = formatText
			}
			p.cut(i, splitBytes)
		}
		file.Header, file.Schema, file.RowGroups = nil, nil, nil
	}
	if p.Schema != nil && !o.Native {
		if p.Tagged, err = needsTags(p.Schema); err != nil {
			return nil, nil, model.flaw("%v", err)
		}
	}
	return p, holders, nil
}

func merge(patterns []string, found [][]File) (files []File, holders [][]int, err error) {
	if len(patterns) == 0 {
		return nil, nil, errors.New("no files were named")
	}
	if err := checkLinks(found); err != nil {
		return nil, nil, err
	}
	matched, hints := map[int]bool{}, map[int]string{}
	places, nodes := map[string]int{}, map[string][]int{}
	for node, ofNode := range found {
		for _, file := range ofNode {
			if file.Hint != "" {
				hints[file.Pattern] = ": " + file.Hint
			}
			if file.Hint != "" || file.Dangling {
				continue
			}
			matched[file.Pattern], file.Alias = true, ""
			if _, ok := places[file.Name]; !ok {
				places[file.Name], files = len(files), append(files, file)
			}
			first, having := &files[places[file.Name]], nodes[file.Name]
			switch {
			case first.Bytes != file.Bytes:
				return nil, nil, fmt.Errorf("%s is not the same file on all nodes: it has %d bytes on node %d, and %d on node %d", file.Name, first.Bytes, having[0], file.Bytes, node)
			case first.Sample != file.Sample:
				return nil, nil, fmt.Errorf("%s is not the same file on all nodes: its content differs between nodes %d and %d", file.Name, having[0], node)
			case !slices.Contains(having, node):
				nodes[file.Name] = append(having, node)
			}
			first.Pattern = min(first.Pattern, file.Pattern)
		}
	}
	for i, pattern := range patterns {
		if !matched[i] {
			return nil, nil, fmt.Errorf("%s matches no file on any node%s", pattern, hints[i])
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(a.Pattern-b.Pattern, strings.Compare(a.Name, b.Name)) })
	for _, file := range files {
		holders = append(holders, nodes[file.Name])
	}
	return files, holders, nil
}

// checkLinks refuses a link that leads to a file or a folder on no node.
func checkLinks(found [][]File) error {
	var links []string
	for _, ofNode := range found {
		for _, file := range ofNode {
			if file.Dangling {
				links = append(links, file.Name)
			}
		}
	}
	if len(links) == 0 {
		return nil
	}
	exists := map[string]bool{}
	for _, ofNode := range found {
		for _, file := range ofNode {
			for name := cmp.Or(file.Alias, file.Name); !file.Dangling && !exists[name]; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
				exists[name] = true
			}
		}
	}
	for _, link := range links {
		if !exists[link] {
			return fmt.Errorf("%s is a symbolic link that leads to no file on any node; restore its target, or remove it", link)
		}
	}
	return nil
}

func checkAlike(a, b *File) error {
	switch {
	case family(a.Format) != family(b.Format):
		return fmt.Errorf("%s is %s and %s is %s, which cannot be read together; name files of one format", a.Name, a.Format, b.Name, b.Format)
	case a.Delimiter != b.Delimiter:
		return fmt.Errorf("the headers differ: %s separates its fields with %q, and %s with %q", a.Name, a.Delimiter, b.Name, b.Delimiter)
	case isTable(a.Format):
		return checkSameColumns("headers", a, b, quoteAll(fieldsOf(a.Header, a.Delimiter)), quoteAll(fieldsOf(b.Header, b.Delimiter)))
	case a.Format == formatParquet:
		return checkSameSchema(a, b)
	}
	return nil
}

func checkSameColumns(what string, a, b *File, ofA, ofB []string) error {
	column := func(columns []string, i int) string {
		if i < len(columns) {
			return columns[i]
		}
		return "missing"
	}
	for i := range max(len(ofA), len(ofB)) {
		if inA, inB := column(ofA, i), column(ofB, i); inA != inB {
			return fmt.Errorf("the %s differ: column %d is %s in %s, and %s in %s", what, i+1, inA, a.Name, inB, b.Name)
		}
	}
	return nil
}

func quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return quoted
}

func (p *Plan) cut(index int, splitBytes int64) {
	switch file := &p.Files[index]; {
	case file.Format == formatParquet:
		// Small row groups share a split, because each split has to read the whole footer.
		for i, size := range file.RowGroups {
			if i == 0 || p.Splits[len(p.Splits)-1].Bytes+size > splitBytes {
				p.Splits = append(p.Splits, Split{File: index, RowGroups: [2]int{i, i}})
			}
			last := &p.Splits[len(p.Splits)-1]
			last.Bytes, last.RowGroups[1] = last.Bytes+size, i+1
		}
	case file.Compression != "":
		p.Splits = append(p.Splits, Split{File: index, Bytes: file.Bytes})
	default:
		if size := p.Options.RecordBytes; size > 0 {
			splitBytes = max(splitBytes/size, 1) * size
		}
		for start, end := int64(0), file.PreambleBytes; start < file.Bytes; start = end {
			end = min(end+splitBytes, file.Bytes)
			p.Splits = append(p.Splits, Split{File: index, Offset: start, Bytes: end - start})
		}
	}
}
