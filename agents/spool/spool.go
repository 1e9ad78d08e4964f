// Package spool keeps an attempt's log, metrics and registry records on its node until the
// server has them: one JSON object on each line, appended by the runner and read by the agent.
package spool

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"

	"github.com/rankyard/rankyard/internal/job"
)

// A batch ends with the line that takes it past this size.
const batchBytes = 256 << 10

// entry is a line of the spool, and has one of its fields.
type entry struct {
	*job.LogLine
	Metrics    *job.Metrics      `json:"metrics,omitempty"`
	Checkpoint *job.Checkpoint   `json:"checkpoint,omitempty"`
	Folder     *job.Folder       `json:"folder,omitempty"`
	Shuffle    *job.Shuffle      `json:"shuffle,omitempty"`
	Tensor     *job.TensorShard  `json:"tensor,omitempty"`
	Index      *job.IndexVersion `json:"index,omitempty"`
}

// Writer appends to a spool, from any number of goroutines.
type Writer struct {
	grew func()

	mu   sync.Mutex // guards the rest
	file *os.File
	size int64 // of the whole lines
}

// Create starts a spool. grew is called after each append, and must not block.
func Create(path string, grew func()) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return &Writer{file: file, grew: grew}, err
}

// Append writes lines, and returns how many of them it could: a disk may be full.
func (w *Writer) Append(lines []job.LogLine) (int, error) {
	return w.write(len(lines), func(i int) entry { return entry{LogLine: &lines[i]} })
}

// AppendMetrics is Append for metrics.
func (w *Writer) AppendMetrics(records []job.Metrics) (int, error) {
	return w.write(len(records), func(i int) entry { return entry{Metrics: &records[i]} })
}

// AppendCheckpoint writes a record for the registry.
func (w *Writer) AppendCheckpoint(record job.Checkpoint) error {
	_, err := w.write(1, func(int) entry { return entry{Checkpoint: &record} })
	return err
}

// AppendFolder writes a record for the registry.
func (w *Writer) AppendFolder(record job.Folder) error {
	_, err := w.write(1, func(int) entry { return entry{Folder: &record} })
	return err
}

// AppendShuffle writes a shuffle's progress.
func (w *Writer) AppendShuffle(record job.Shuffle) error {
	_, err := w.write(1, func(int) entry { return entry{Shuffle: &record} })
	return err
}

// AppendTensor writes a record for the registry.
func (w *Writer) AppendTensor(record job.TensorShard) error {
	_, err := w.write(1, func(int) entry { return entry{Tensor: &record} })
	return err
}

// AppendIndexVersion writes a record for the registry.
func (w *Writer) AppendIndexVersion(record job.IndexVersion) error {
	_, err := w.write(1, func(int) entry { return entry{Index: &record} })
	return err
}

func (w *Writer) write(count int, entryAt func(int) entry) (int, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	for i := range count {
		if err := encoder.Encode(entryAt(i)); err != nil {
			return 0, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.grew()
	n, err := w.file.Write(encoded.Bytes())
	// The reader may have seen the whole lines of a short write, so only the torn one goes.
	whole := encoded.Bytes()[:bytes.LastIndexByte(encoded.Bytes()[:n], '\n')+1]
	w.size += int64(len(whole))
	if len(whole) < n {
		_, seekErr := w.file.Seek(w.size, io.SeekStart)
		err = errors.Join(err, seekErr, w.file.Truncate(w.size))
	}
	return bytes.Count(whole, []byte("\n")), err
}

// Close ends the spool.
func (w *Writer) Close() error { return w.file.Close() }

// Batch is a run of whole lines.
type Batch struct {
	Lines       []job.LogLine
	Metrics     []job.Metrics
	Checkpoints []job.Checkpoint
	Folders     []job.Folder
	Shuffles    []job.Shuffle
	Tensors     []job.TensorShard
	Indexes     []job.IndexVersion
	Next        int64 // the offset after them
	AtEnd       bool  // no whole line follows, for now
}

// Read returns the lines from an offset on. A spool that does not exist is empty.
func Read(path string, offset int64) (Batch, error) {
	batch := Batch{Next: offset, AtEnd: true}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return batch, nil
	} else if err != nil {
		return batch, err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(io.NewSectionReader(file, offset, math.MaxInt64-offset), 64<<10)
	for batch.Next-offset < batchBytes {
		record, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return batch, nil
		} else if err != nil {
			return batch, err
		}
		batch.Next += int64(len(record))
		var e entry
		switch {
		case json.Unmarshal(record, &e) != nil: // a power cut can leave rubbish
		case e.Metrics != nil:
			batch.Metrics = append(batch.Metrics, *e.Metrics)
		case e.Checkpoint != nil:
			batch.Checkpoints = append(batch.Checkpoints, *e.Checkpoint)
		case e.Folder != nil:
			batch.Folders = append(batch.Folders, *e.Folder)
		case e.Shuffle != nil:
			batch.Shuffles = append(batch.Shuffles, *e.Shuffle)
		case e.Tensor != nil:
			batch.Tensors = append(batch.Tensors, *e.Tensor)
		case e.Index != nil:
			batch.Indexes = append(batch.Indexes, *e.Index)
		case e.LogLine != nil:
			batch.Lines = append(batch.Lines, *e.LogLine)
		}
	}
	batch.AtEnd = false
	return batch, nil
}
