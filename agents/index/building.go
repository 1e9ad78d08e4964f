//go:build linux

package index

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/bits"

	"github.com/rankyard/rankyard/agents/errand"
	"github.com/rankyard/rankyard/agents/index/flat"
	"github.com/rankyard/rankyard/internal/memory"
	"github.com/rankyard/rankyard/internal/spans"
	"github.com/rankyard/rankyard/sdk/rank/protocol"
)

// pieceBytes bounds a message between runners, so that their small ones do not wait long behind it.
const pieceBytes = 512 << 10

// pieces yields the half-open ranges in which so many items of a size travel.
func pieces(count, itemBytes int64) iter.Seq2[int64, int64] {
	return spans.Of(count, max(pieceBytes/itemBytes, 1))
}

func (c *call) next() (*protocol.Build, error) {
	err := c.Meet("the next build of the index " + c.spec.Name)
	if err == nil {
		err = c.join(false)
	}
	if err != nil {
		return nil, err
	}
	return forRole[*protocol.Build](c, order{Next: &c.request.Timeout})
}

func (c *call) publish(serial int64) (bool, error) {
	if err := c.Meet(fmt.Sprintf("publish() of build %d of the index %s", serial, c.spec.Name)); err != nil {
		return false, err
	}
	return forRole[bool](c, order{Serial: serial, Publish: &nothing{}})
}

// add reports whether the build is still wanted. It looks at all vectors before it adds any.
func (c *call) add(given protocol.Vectors) (bool, error) {
	own := c.stock.shard(given.Serial)
	if own == nil {
		return false, nil
	}
	var err error
	if given.Count*(8+4*own.Dim) > pieceBytes {
		err = c.eachPiece(given, own.form, func([]int64, []byte) error { return nil })
	}
	if err == nil {
		err = c.eachPiece(given, own.form, func(ids []int64, stored []byte) error { return c.deal(given.Serial, own.form, ids, stored) })
	}
	if isGone(err) {
		return false, nil
	}
	return err == nil, err
}

func (c *call) eachPiece(given protocol.Vectors, f form, use func(ids []int64, stored []byte) error) error {
	for from, to := range pieces(given.Count, 8+4*f.Dim) {
		ids, values, stored := make([]int64, to-from), make([]float32, (to-from)*f.Dim), make([]byte, (to-from)*f.rowBytes())
		_, idErr := c.ReadAt(memory.As[byte](ids), given.IDsAt+8*from)
		_, valueErr := c.ReadAt(memory.As[byte](values), given.VectorsAt+4*f.Dim*from)
		if err := errors.Join(idErr, valueErr); err != nil {
			return err
		}
		for _, id := range ids {
			if id < 0 {
				return fmt.Errorf("ids are from 0, not %d", id)
			}
		}
		if bad := flat.Encode(stored, values, f.half()); bad >= 0 {
			return fmt.Errorf("the vector with the id %d has %v, which is no finite %s", ids[int64(bad)/f.Dim], values[bad], f.Type)
		}
		if err := use(ids, stored); err != nil {
			return err
		}
	}
	return nil
}

// ownerOf spreads any run of ids evenly, and brings a repeated one to the same node.
func ownerOf(id int64, nodes int) int {
	node, _ := bits.Mul64(uint64(id)*0x9e3779b97f4a7c15, uint64(nodes))
	return int(node)
}

func (c *call) deal(serial int64, f form, ids []int64, stored []byte) (err error) {
	office, nodes := c.service.office, len(c.service.roster.Nodes)
	theirIDs, theirVectors := make([][]int64, nodes), make([][]byte, nodes)
	for row, id := range ids {
		node := ownerOf(id, nodes)
		theirIDs[node], theirVectors[node] = append(theirIDs[node], id), append(theirVectors[node], stored[int64(row)*f.rowBytes():][:f.rowBytes()]...)
	}
	sequences := map[int]uint64{}
	for node, own := range theirIDs {
		if len(own) > 0 {
			o := order{Index: c.spec.Name, Serial: serial, Add: new(int64(len(own)))}
			sequences[node] = office.Send(node, o, append(memory.As[byte](own), theirVectors[node]...))
		}
	}
	for node, sequence := range sequences {
		_, failure := errand.Await[any](office, node, sequence)
		err = cmp.Or(err, failure)
	}
	return err
}
