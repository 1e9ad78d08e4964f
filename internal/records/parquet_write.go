package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// rowGroupBytes bounds what a writer holds in memory. Tests lower it.
var rowGroupBytes = 16 << 20

const pageBytes = 64 << 10

// parquetWriter has parquet-go write plain values, and puts the true types into the footer.
type parquetWriter struct {
	input   *parquetFile
	out     io.Writer
	sink    struct{ io.Writer } // where the library writes: to out, and in the end to memory
	library *parquet.GenericWriter[any]
	rows    [1]parquet.Row
	held    int // bytes in the open row group
	failure error
}

func newParquetWriter(plan *Plan, out io.Writer) Writer {
	w := &parquetWriter{out: out}
	w.sink.Writer = out
	w.failure = w.begin(plan)
	return w
}

func (w *parquetWriter) begin(plan *Plan) (err error) {
	defer catch(&err)
	if !plan.Options.Native {
		return errors.New("only native records can be written as Parquet")
	}
	if w.input, err = decodeFooter(plan.Schema); err != nil {
		return err
	}
	plain, err := w.input.openPlain(nil)
	if err != nil {
		return err
	}
	// The first version of pages and the plain encoding are what every reader knows.
	w.library = parquet.NewGenericWriter[any](&w.sink, plain.Schema(), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(pageBytes), parquet.WriteBufferSize(blockBytes))
	return nil
}

func (w *parquetWriter) Write(record []byte) error {
	if w.failure == nil {
		w.rows[0], w.failure = decodeNative(w.rows[0][:0], w.input.schema.leaves, record)
	}
	if w.failure == nil {
		_, w.failure = w.library.WriteRows(w.rows[:])
	}
	if w.held += len(record); w.failure == nil && w.held >= rowGroupBytes {
		w.held, w.failure = 0, w.library.Flush()
	}
	return w.failure
}

func (w *parquetWriter) Close() error {
	if w.failure != nil {
		return w.failure
	}
	if err := w.library.Flush(); err != nil {
		return err
	}
	var captured bytes.Buffer
	w.sink.Writer = &captured
	if err := w.library.Close(); err != nil {
		return err
	}
	tail := captured.Bytes()
	end := len(tail) - trailerBytes
	start := end - int(binary.LittleEndian.Uint32(tail[end:]))
	footer, err := w.trueFooter(tail[start:end])
	if err == nil {
		_, err = w.out.Write(append(tail[:start:start], appendTrailer(footer)...))
	}
	return err
}

// trueFooter also drops the statistics, which go by the order of the plain types.
func (w *parquetWriter) trueFooter(plain []byte) ([]byte, error) {
	written, err := decodeFooter(plain)
	if err != nil {
		return nil, err
	}
	footer := written.footer
	footer.Schema, footer.KeyValueMetadata, footer.ColumnOrders = w.input.footer.Schema, w.input.footer.KeyValueMetadata, nil
	for _, group := range footer.RowGroups {
		for i := range group.Columns {
			column := &group.Columns[i]
			column.MetaData.Statistics, column.ColumnIndexOffset, column.ColumnIndexLength = format.Statistics{}, 0, 0
		}
	}
	return encodeFooter(footer)
}
