package records

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/rankyard/rankyard/internal/storage"
)

// s3RangeBytes makes a request's round trip small beside its transfer. Tests lower it.
var s3RangeBytes int64 = 4 << 20

// overhangBytes are read with a split's last bytes, as its last line mostly ends within them.
const overhangBytes = 16 << 10

// source is an open file. Its reads are whole or fail.
type source struct {
	ctx  context.Context
	file *File
	disk *os.File // or else:
	s3   storage.Store
	key  string
}

func (n Node) open(ctx context.Context, file *File) (*source, error) {
	at, err := n.locate(file.Name)
	if err != nil {
		return nil, err
	}
	s := &source{ctx: ctx, file: file}
	if at.IsS3() {
		at, s.key = at.Split()
		s.s3, err = at.Open(n.Environment)
		return s, err
	}
	path, err := at.Path(n.Environment)
	if err != nil {
		return nil, err
	}
	if s.disk, err = os.Open(path); err != nil {
		return nil, err
	}
	info, err := s.disk.Stat()
	if err == nil && info.Size() != file.Bytes {
		err = file.changed(fmt.Sprintf("it had %d bytes, and now has %d", file.Bytes, info.Size()))
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *source) close() {
	if s.disk != nil {
		s.disk.Close()
	}
}

func (s *source) fill(p []byte, offset int64) error {
	err := s.ctx.Err()
	switch {
	case err != nil || len(p) == 0:
	case s.disk != nil:
		_, err = s.disk.ReadAt(p, offset)
	default:
		err = s.s3.ReadAt(s.ctx, s.key, p, offset)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return s.file.changed("it became shorter")
	}
	return err
}

// stream reads a file onwards from an offset, and sums the bytes from start to end as they pass.
type stream struct {
	source             *source
	offset, start, end int64
	checksum           uint32
	failure            error // kept, because a decompressor may put its own words in its place
}

func (s *stream) Read(p []byte) (int, error) {
	limit := s.source.file.Bytes
	if s.offset >= limit {
		return 0, io.EOF
	}
	if s.offset < s.end {
		limit = min(limit, s.end+overhangBytes)
	}
	p = p[:min(int64(len(p)), limit-s.offset)]
	if s.failure = s.source.fill(p, s.offset); s.failure != nil {
		return 0, s.failure
	}
	if from, to := max(s.start-s.offset, 0), min(s.end-s.offset, int64(len(p))); from < to {
		s.checksum = crc32.Update(s.checksum, crc32.IEEETable, p[from:to])
	}
	s.offset += int64(len(p))
	return len(p), nil
}

// content returns the stream unpacked, and reads S3 in ranges of the given size.
func (s *stream) content(rangeBytes int64) io.ReadCloser {
	file := s.source.file
	if s.source.disk != nil {
		if file.Compression == "" {
			return io.NopCloser(s)
		}
		rangeBytes = headBytes
	}
	buffered := bufio.NewReaderSize(s, int(min(rangeBytes, file.Bytes-s.offset)))
	if file.Compression == "" {
		return io.NopCloser(buffered)
	}
	return &unpacker{stream: s, packed: buffered}
}
