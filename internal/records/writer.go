package records

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Writer writes one shard. Close completes it, and leaves the underlying writer open.
type Writer interface {
	Write(record []byte) error
	Close() error
}

// NewWriter returns a writer of the input's format, uncompressed. For Parquet the plan must be Native.
func (p *Plan) NewWriter(w io.Writer) Writer {
	if p.Schema != nil {
		return newParquetWriter(p, w)
	}
	flat := &flatWriter{out: bufio.NewWriterSize(w, blockBytes), endsLines: p.Format != formatBinary}
	if p.Header != nil {
		// The buffer keeps an error for the next call.
		if sniffDelimiter(p.Header, p.Format) != p.Delimiter {
			_ = flat.Write([]byte{'s', 'e', 'p', '=', p.Delimiter})
		}
		_ = flat.Write(p.Header)
	}
	return flat
}

// Extension returns what shards' names end in by default. Lines and binary records are read without one.
func (p *Plan) Extension() string {
	if isTable(p.Format) || p.Format == formatParquet {
		return "." + p.Format
	}
	return ""
}

var archiveExtension = regexp.MustCompile(`(?i)\.(gz|gzip|tgz|zst|zstd|bz2|xz|lz4|zip|7z)$`)

// ShardSuffix checks what a user wants shards' names to end in, and gives a bare extension its dot.
func ShardSuffix(suffix string) (string, error) {
	if first, _ := utf8.DecodeRuneInString(suffix); unicode.IsLetter(first) || unicode.IsDigit(first) {
		suffix = "." + suffix
	}
	if strings.Contains(suffix, "/") {
		return "", errors.New("must not hold a slash")
	}
	if archive := archiveExtension.FindString(suffix); archive != "" {
		return "", fmt.Errorf("must not end in %s, as shards are written uncompressed; compress them afterwards", archive)
	}
	return suffix, nil
}

// NamesTable reports whether a file with this name is read as CSV or TSV when no format is given.
func NamesTable(name string) bool { return isTable(formatOf(name)) }

type flatWriter struct {
	out       *bufio.Writer
	endsLines bool
}

func (w *flatWriter) Write(record []byte) error {
	if _, err := w.out.Write(record); err != nil || !w.endsLines {
		return err
	}
	return w.out.WriteByte('\n')
}

func (w *flatWriter) Close() error { return w.out.Flush() }
