package records

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	parquetMagic = "PAR1"
	trailerBytes = 8 // the footer's length, and the magic
)

// typeKeys are the footer's notes that refine the columns' types, and hold for any choice of rows.
var typeKeys = []string{"ARROW:schema", "huggingface"}

// parquetFile is a footer that has been cut down to the chosen columns.
type parquetFile struct {
	footer *format.FileMetaData
	schema *schema
}

func (f *File) inspectParquet(source *source, o Options) error {
	file, err := readFooter(source, o.Columns)
	if err != nil {
		return err
	}
	f.Empty = !slices.ContainsFunc(file.footer.RowGroups, func(g format.RowGroup) bool { return g.NumRows != 0 })
	for _, group := range file.footer.RowGroups {
		var size int64
		for _, chunk := range group.Columns {
			size += chunk.MetaData.TotalCompressedSize
		}
		f.RowGroups = append(f.RowGroups, size)
	}
	bare := &format.FileMetaData{Version: 1, Schema: file.footer.Schema}
	for _, note := range file.footer.KeyValueMetadata {
		if o.Native && len(o.Columns) == 0 && slices.Contains(typeKeys, note.Key) {
			bare.KeyValueMetadata = append(bare.KeyValueMetadata, note)
		}
	}
	f.Schema, err = encodeFooter(bare)
	return err
}

func (f *File) notParquet(head []byte) error {
	switch {
	case bytes.HasPrefix(head, []byte("PARE")):
		return f.flaw("this Parquet file is encrypted; save it without encryption")
	case !bytes.HasPrefix(head, []byte(parquetMagic)):
		return f.flaw("this is not Parquet, which starts with %s; give its format", parquetMagic)
	case f.Compression != "":
		return f.flaw("this is Parquet inside a %s archive; unpack it", f.Compression)
	}
	return f.flaw("the Parquet file is truncated: it ends at byte %d without its footer", f.Bytes)
}

func readFooter(source *source, columns []string) (*parquetFile, error) {
	f := source.file
	var trailer [trailerBytes]byte
	if err := source.fill(trailer[:], f.Bytes-trailerBytes); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	start := f.Bytes - trailerBytes - length
	if start < int64(len(parquetMagic)) {
		return nil, f.flaw("the Parquet footer is corrupt: it claims %d of the file's %d bytes", length, f.Bytes)
	}
	encoded := make([]byte, length)
	if err := source.fill(encoded, start); err != nil {
		return nil, err
	}
	file, err := decodeFooter(encoded)
	if err != nil {
		return nil, f.flaw("the Parquet footer at byte %d is corrupt: %v", start, err)
	}
	if len(columns) == 0 {
		return file, nil
	}
	if err := file.choose(columns); err != nil {
		return nil, f.flaw("%v", err)
	}
	return file, nil
}

// catch turns the panics with which parquet-go meets some damage into an error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

func decodeFooter(encoded []byte) (_ *parquetFile, err error) {
	defer catch(&err)
	footer := new(format.FileMetaData)
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), encoded, footer); err != nil {
		return nil, err
	}
	schema, err := newSchema(footer.Schema)
	if err != nil {
		return nil, err
	}
	for i, group := range footer.RowGroups {
		if len(group.Columns) != len(schema.leaves) {
			return nil, fmt.Errorf("row group %d has %d columns of %d", i, len(group.Columns), len(schema.leaves))
		}
	}
	return &parquetFile{footer, schema}, nil
}

func encodeFooter(footer *format.FileMetaData) ([]byte, error) {
	return thrift.Marshal(new(thrift.CompactProtocol), footer)
}

func appendTrailer(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), parquetMagic...)
}

// choose keeps the named columns, in that order.
func (p *parquetFile) choose(columns []string) (err error) {
	root := p.schema.root
	elements := []format.SchemaElement{root.SchemaElement}
	elements[0].NumChildren.Set(int32(len(columns)))
	chunks := make([][]format.ColumnChunk, len(p.footer.RowGroups))
	var names []string
	for _, column := range root.children {
		names = append(names, column.Name)
	}
	for _, name := range columns {
		at := slices.Index(names, name)
		if at < 0 {
			return fmt.Errorf("there is no column %q; there are %q", name, names)
		}
		column := root.children[at]
		elements = append(elements, column.elements...)
		for i, group := range p.footer.RowGroups {
			chunks[i] = append(chunks[i], group.Columns[column.firstLeaf:column.endLeaf]...)
		}
	}
	for i := range chunks {
		p.footer.RowGroups[i].Columns = chunks[i]
	}
	p.footer.Schema = elements
	p.schema, err = newSchema(elements)
	return err
}

// openPlain shows parquet-go some row groups with only their physical types,
// so that it passes values on as they are, also those of a type that it does not know.
func (p *parquetFile) openPlain(groups []format.RowGroup, options ...parquet.FileOption) (*parquet.File, error) {
	plain := &format.FileMetaData{Version: 1}
	for _, e := range p.footer.Schema {
		plain.Schema = append(plain.Schema, format.SchemaElement{Name: e.Name, Type: e.Type, TypeLength: e.TypeLength, RepetitionType: e.RepetitionType, NumChildren: e.NumChildren})
	}
	for _, group := range groups {
		plain.RowGroups = append(plain.RowGroups, format.RowGroup{Columns: group.Columns, NumRows: group.NumRows})
		plain.NumRows += group.NumRows
	}
	footer, err := encodeFooter(plain)
	if err != nil {
		return nil, err
	}
	file := append([]byte(parquetMagic), appendTrailer(footer)...)
	return parquet.OpenFile(bytes.NewReader(file), int64(len(file)), append(options, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))...)
}

func checkSameSchema(a, b *File) error {
	if bytes.Equal(a.Schema, b.Schema) {
		return nil
	}
	var columns [2][]string
	for i, f := range []*File{a, b} {
		file, err := decodeFooter(f.Schema)
		if err != nil {
			return f.flaw("%v", err)
		}
		for _, column := range file.schema.root.children {
			columns[i] = append(columns[i], column.String())
		}
	}
	return checkSameColumns("schemas", a, b, columns[0], columns[1])
}

func needsTags(encodedSchema []byte) (bool, error) {
	file, err := decodeFooter(encodedSchema)
	if err != nil {
		return false, err
	}
	return file.schema.root.needsTags(), nil
}
