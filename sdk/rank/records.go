package rank

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// Records are strings of bytes in one buffer: number i is Data[Offsets[i]:Offsets[i+1]]. The zero value has none.
type Records struct {
	Data    []byte
	Offsets []int64
}

// Pack copies records into one buffer.
func Pack(records [][]byte) Records {
	offsets := make([]int64, len(records)+1)
	for i, record := range records {
		offsets[i+1] = offsets[i] + int64(len(record))
	}
	data := make([]byte, 0, offsets[len(records)])
	for _, record := range records {
		data = append(data, record...)
	}
	return Records{data, offsets}
}

// Len returns the number of records.
func (r Records) Len() int { return max(len(r.Offsets)-1, 0) }

// At returns a record without copying it.
func (r Records) At(i int) []byte { return r.Data[r.Offsets[i]:r.Offsets[i+1]:r.Offsets[i+1]] }

// addTo makes the records part of a request's input, and says where in that they are.
func (r Records) addTo(input *tape) protocol.Packed {
	*input = input.add("data", ArrayOf(r.Data)).add("offsets", ArrayOf(r.Offsets))
	added := (*input)[len(*input)-2:]
	return protocol.Packed{At: added[0].tensor.At, Bytes: int64(len(r.Data)), OffsetsAt: added[1].tensor.At}
}

// Share is the records that a shuffle has dealt to this rank. They are mapped from the runner's file, until Close.
type Share struct {
	Records
	mapped []byte
}

// take asks for the file of the share that a connection's last result described.
func (s *Share) take(c *connection, described protocol.Share) (err error) {
	if err := c.write(protocol.KindShuffle, toJSON(protocol.ShuffleRequest{Take: &struct{}{}})); err != nil {
		return err
	}
	if _, err := c.await(&request{}); err != nil {
		return err
	}
	if s.mapped, err = c.mapReceived(int(described.Bytes)); err != nil {
		return err
	}
	s.Records = Records{s.mapped[described.DataAt:], unsafe.Slice((*int64)(unsafe.Pointer(&s.mapped[0])), described.Records+1)}
	return nil
}

// Close releases the records. Touching one afterwards crashes the program.
func (s *Share) Close() error {
	mapped := s.mapped
	if *s = (Share{}); mapped == nil {
		return nil
	}
	return unix.Munmap(mapped)
}
