package records

import (
	"bufio"
	"io"
	"slices"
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

// Extension returns what shards' names should end in, which may be nothing.
func (p *Plan) Extension() string {
	usual := map[string]string{formatText: ".txt", formatBinary: ".bin"}[p.Format]
	if usual == "" {
		return "." + p.Format
	}
	if slices.ContainsFunc(p.Files, func(f File) bool { extension, _ := extensions(f.Name); return extension == usual }) {
		return usual
	}
	return ""
}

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
