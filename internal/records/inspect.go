package records

import (
	"bytes"
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"path"
	"strings"
)

const (
	headBytes   = 64 << 10
	sampleBytes = 4 << 10
	utf8Mark    = "\xef\xbb\xbf"
)

var (
	compressionByExtension = map[string]string{".gz": compressionGzip, ".gzip": compressionGzip, ".zst": compressionZstd, ".zstd": compressionZstd}
	formatByExtension      = map[string]string{
		".jsonl": formatJSONL, ".ndjson": formatJSONL, ".json": formatJSONL, ".csv": formatCSV, ".tsv": formatTSV, ".tab": formatTSV,
		".parquet": formatParquet, ".parq": formatParquet, ".pq": formatParquet, ".bin": formatBinary,
	}
)

// extensions returns a name's extension in lower case, and the compression that one after it names.
func extensions(name string) (inner, compression string) {
	name = strings.ToLower(name)
	if compression = compressionByExtension[path.Ext(name)]; compression != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return path.Ext(name), compression
}

// formatOf returns the format that a name tells, if any.
func formatOf(name string) string {
	extension, _ := extensions(name)
	return formatByExtension[extension]
}

// inspect fills in what a look at a few of a file's bytes can tell.
func (n Node) inspect(ctx context.Context, f *File, o Options) error {
	extension, namedCompression := extensions(f.Name)
	f.Format = cmp.Or(o.Format, formatByExtension[extension], formatText)
	if o.RecordBytes > 0 {
		f.Format = formatBinary
	}
	source, err := n.open(ctx, f)
	if err != nil {
		return err
	}
	defer source.close()
	head, tail, err := f.takeSample(source)
	if f.Empty = f.Bytes == 0; err != nil || f.Empty {
		return err
	}

	isParquet := bytes.HasPrefix(head, []byte(parquetMagic)) && bytes.HasSuffix(tail, []byte(parquetMagic)) && bytes.IndexByte(tail, 0) >= 0
	switch {
	case isParquet && (o.Format == formatParquet || o.Format == "" && o.RecordBytes == 0):
		f.Format = formatParquet
		return f.inspectParquet(source, o)
	case isParquet && o.Format != formatBinary:
		return f.flaw("this is Parquet; leave out format and record_bytes")
	}
	// Raw tokens may start with any bytes, so there the name must agree.
	if f.Format != formatBinary || namedCompression != "" {
		f.Compression = compressionOf(head)
	}
	if f.Compression == "" {
		return f.inspectContent(head, (&stream{source: source, offset: int64(len(head))}).content(headBytes), o)
	}
	content := (&stream{source: source}).content(headBytes)
	defer content.Close()
	head, err = io.ReadAll(io.LimitReader(content, headBytes))
	if f.Empty = len(head) == 0; err != nil || f.Empty {
		return err
	}
	return f.inspectContent(head, content, o)
}

func (f *File) takeSample(source *source) (head, tail []byte, err error) {
	head = make([]byte, min(headBytes, f.Bytes))
	if err := source.fill(head, 0); err != nil {
		return nil, nil, err
	}
	if f.Sample = crc32.ChecksumIEEE(head); f.Bytes <= headBytes {
		return head, head, nil
	}
	tail = make([]byte, sampleBytes)
	for _, offset := range []int64{f.Bytes / 2, f.Bytes - sampleBytes} {
		if err := source.fill(tail, offset); err != nil {
			return nil, nil, err
		}
		f.Sample = crc32.Update(f.Sample, crc32.IEEETable, tail)
	}
	return head, tail, nil
}

// inspectContent looks at the unpacked content of anything but Parquet.
func (f *File) inspectContent(head []byte, rest io.Reader, o Options) error {
	if err := f.refuseForeign(head, o); err != nil {
		return err
	}
	switch {
	case f.Format == formatParquet:
		return f.notParquet(head)
	case len(o.Columns) > 0:
		return f.flaw("columns can be chosen only from Parquet, and this is %s", f.Format)
	case f.Format == formatBinary && o.RecordBytes == 0:
		return f.flaw("a binary file has no lines; give record_bytes, the size of one record")
	case f.Format == formatBinary && f.Compression == "":
		return f.checkWholeRecords(f.Bytes, o.RecordBytes)
	case f.Format == formatBinary:
		return nil
	}
	if err := f.refuseOtherThanText(head, o); err != nil {
		return err
	}
	for bytes.HasPrefix(head, []byte(utf8Mark)) {
		head, f.PreambleBytes = head[len(utf8Mark):], f.PreambleBytes+int64(len(utf8Mark))
	}
	f.LoneCR = usesLoneCR(head, f.Format)
	lines := newLineReader(f, io.MultiReader(bytes.NewReader(head), rest), f.PreambleBytes)
	defer lines.release()
	switch {
	case isTable(f.Format):
		if err := f.readHeader(lines); err != nil || o.Format != "" {
			return err
		}
		return f.refuseTitle(lines)
	case f.Format == formatJSONL:
		return f.refuseJSONDocument(head, lines, o)
	}
	return nil
}
