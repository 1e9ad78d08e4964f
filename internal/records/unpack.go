package records

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	compressionGzip = "gzip"
	compressionZstd = "zstd"
	// zstdWindowLimit admits what `zstd --long=31` writes.
	zstdWindowLimit = 1 << 31
)

func compressionOf(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return compressionGzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // pzstd starts with a skippable frame
		return compressionZstd
	}
	return ""
}

// unpacker decompresses a stream, and says where one is damaged.
type unpacker struct {
	stream   *stream
	packed   *bufio.Reader
	decoder  io.ReadCloser
	unpacked int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.decoder == nil {
		if err := u.begin(); err != nil {
			return 0, u.explain(err)
		}
	}
	n, err := u.decoder.Read(p)
	u.unpacked += int64(n)
	if err == nil || err == io.EOF && u.stream.failure == nil {
		return n, err
	}
	return n, u.explain(err)
}

func (u *unpacker) begin() error {
	if u.stream.source.file.Compression == compressionGzip {
		decoder, err := gzip.NewReader(u.packed)
		if err == nil {
			decoder.Multistream(false)
			u.decoder = &members{decoder: decoder, packed: u.packed}
		}
		return err
	}
	decoder, err := zstd.NewReader(u.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindowLimit))
	if err == nil {
		u.decoder = decoder.IOReadCloser()
	}
	return err
}

func (u *unpacker) explain(err error) error {
	file := u.stream.source.file
	switch {
	case u.stream.failure != nil:
		return u.stream.failure
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return file.flaw("the %s archive is truncated: it breaks off at byte %d, after %d bytes of content", file.Compression, file.Bytes, u.unpacked)
	}
	at := u.stream.offset - int64(u.packed.Buffered())
	return file.flaw("the %s archive is corrupt at or before byte %d, after %d bytes of content: %v", file.Compression, at, u.unpacked, err)
}

func (u *unpacker) Close() error {
	if u.decoder == nil {
		return nil
	}
	return u.decoder.Close()
}

// members reads a gzip archive's members in turn, past the zeros with which tapes and dd pad them.
type members struct {
	decoder *gzip.Reader
	packed  *bufio.Reader
	between bool
}

func (m *members) Read(p []byte) (int, error) {
	for {
		if m.between {
			if err := m.next(); err != nil {
				return 0, err
			}
		}
		n, err := m.decoder.Read(p)
		if m.between = errors.Is(err, io.EOF); !m.between {
			return n, err
		} else if n > 0 {
			return n, nil
		}
	}
}

func (m *members) next() error {
	for b := byte(0); b == 0; {
		var err error
		if b, err = m.packed.ReadByte(); err != nil {
			return err
		}
	}
	_ = m.packed.UnreadByte() // one has just been read
	err := m.decoder.Reset(m.packed)
	if m.decoder.Multistream(false); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (m *members) Close() error { return m.decoder.Close() }
