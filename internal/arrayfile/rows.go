package arrayfile

import (
	"errors"
	"fmt"
)

const (
	// windowBytes is the scratch memory that a Fortran-ordered read may use, however few its rows.
	windowBytes = 1 << 20
	// cheapGapBytes take less time to read through than another request to an object store does.
	cheapGapBytes = 64 << 10
)

// ReadRows fills a buffer of just their size with rows along axis 0, little-endian,
// in C order and widened to a type. It is safe for concurrent use.
func (f *File) ReadRows(into []byte, first, count int64, typeName string) error {
	switch {
	case len(f.Shape) == 0:
		return errors.New("it holds a single value, which has no rows")
	case first < 0 || count < 0 || count > f.Shape[0]-first:
		return fmt.Errorf("it has %d rows, so %d cannot be read from row %d", f.Shape[0], count, first)
	case !Lossless(f.Type, typeName):
		return fmt.Errorf("it holds %s, which %.40s cannot hold without loss", f.Type, typeName)
	}
	to, need, err := Array{typeName, append([]int64{count}, f.Shape[1:]...)}.measure()
	switch {
	case err != nil:
		return err
	case need != int64(len(into)):
		return fmt.Errorf("%d rows take %d bytes as %s, and the buffer has %d", count, need, typeName, len(into))
	case need == 0:
		return nil
	case typeName == f.Type:
		return f.read(into, first, count, to)
	}
	from := elements[f.Type]
	narrow := make([]byte, need/to.bytes*from.bytes)
	if err := f.read(narrow, first, count, from); err != nil {
		return err
	}
	widen(into, to, narrow, from)
	return nil
}

func (f *File) read(into []byte, first, count int64, e element) (err error) {
	if rowBytes := int64(len(into)) / count; f.fortran && rowBytes > e.bytes {
		err = f.readColumns(into, first, count, e.bytes)
	} else {
		err = readAt(f.file, into, f.dataAt+first*rowBytes)
	}
	if err == nil && f.bigEndian {
		swapBytes(into, e)
	}
	return err
}

// readColumns is for Fortran order, in which all the rows' values for one place in a row lie together.
func (f *File) readColumns(into []byte, first, count, item int64) error {
	rowBytes := int64(len(into)) / count
	columns, stride, run := rowBytes/item, f.Shape[0]*item, count*item
	together := int64(1)
	if stride-run <= max(run, cheapGapBytes) {
		together = min(columns, 1+(max(2*int64(len(into)), windowBytes)-run)/stride)
	}
	window := make([]byte, (together-1)*stride+run)
	for column := int64(0); column < columns; column += together {
		n := min(together, columns-column)
		if err := readAt(f.file, window[:(n-1)*stride+run], f.dataAt+column*stride+first*item); err != nil {
			return err
		}
		for i := range n {
			scatter(into[placeInRow(column+i, f.Shape[1:])*item:], rowBytes, window[i*stride:][:run], item)
		}
	}
	return nil
}

// placeInRow turns a position in Fortran order into the position in C order.
func placeInRow(column int64, shape []int64) (place int64) {
	for _, length := range shape {
		place, column = place*length+column%length, column/length
	}
	return place
}

func scatter(into []byte, stride int64, column []byte, item int64) {
	for at := int64(0); len(column) > 0; at, column = at+stride, column[item:] {
		copy(into[at:], column[:item])
	}
}
