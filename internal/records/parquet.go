package records

import (
	"errors"
	"io"

	_ "github.com/parquet-go/parquet-go" // the reader
)

const parquetMagic = "PAR1"

var errNoParquet = errors.ErrUnsupported

func (f *File) inspectParquet(*source, []string) error { return errNoParquet }
func (f *File) notParquet([]byte) error                { return errNoParquet }
func needsTags([]byte) (bool, error)                   { return false, errNoParquet }
func checkSameSchema(_, _ *File) error                 { return errNoParquet }
func surveyParquet(*openSplit, *Tally) error           { return errNoParquet }
func readParquet(*openSplit, *batcher) error           { return errNoParquet }
func newParquetWriter(*Plan, io.Writer) Writer         { return nil }
