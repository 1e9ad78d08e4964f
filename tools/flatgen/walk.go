package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// walk is what scan and sift share: they go through groups of rows, fetch ahead and note the groups
// that pass.
type walk struct {
	upper, lower, stride reg.Register // Rows 0 and 3 of the group, and the bytes in a row.
	ahead, pace          reg.Register
	group, count         reg.GPVirtual
}

func newWalk(width string, elementBytes int) walk {
	w := walk{base("rows"), asm.GP64(), integer(width), integer("ahead"), integer("pace"), zero(), zero()}
	asm.IMUL3Q(operand.U8(elementBytes), w.stride, w.stride)
	return w
}

// eachGroup emits the rest of the function. The body must advance by a whole row.
func (w walk) eachGroup(body func()) {
	asm.Label("group")
	asm.LEAQ(w.row(2, 0), w.lower)
	asm.ADDQ(w.stride, w.lower)
	body()
	asm.Label("next")
	asm.LEAQ(w.row(5, 0), w.upper)
	asm.INCQ(w.group)
	asm.CMPQ(w.group, argument("groups"))
	asm.JB(operand.LabelRef("group"))
	finish(w.count)
}

func (w walk) row(i, offset int) operand.Mem {
	m := at([]reg.Register{w.upper, w.lower}[i/3], offset)
	if i%3 > 0 {
		m.Index, m.Scale = w.stride, uint8(i%3)
	}
	return m
}

func (w walk) advance(bytes operand.Op) {
	asm.ADDQ(bytes, w.upper)
	asm.ADDQ(bytes, w.lower)
}

// prefetch takes three steps, as a vector of each row of a group is three cache lines.
func (w walk) prefetch() {
	twoOn := operand.Mem{Base: w.ahead, Index: w.pace, Scale: 2}
	asm.PREFETCHT0(at(w.ahead, 0))
	asm.PREFETCHT0(operand.Mem{Base: w.ahead, Index: w.pace, Scale: 1})
	asm.PREFETCHT0(twoOn)
	asm.LEAQ(twoOn, w.ahead)
	asm.ADDQ(w.pace, w.ahead)
}

// note goes on to the next group if the flags say that mask is zero, and else appends to passed.
func (w walk) note(mask reg.GPVirtual) {
	asm.JZ(operand.LabelRef("next"))
	entry := operand.Mem{Base: base("passed"), Index: w.count, Scale: 4}
	asm.MOVW(mask.As16(), entry)
	asm.MOVW(w.group.As16(), entry.Offset(2))
	asm.INCQ(w.count)
}

// norms points at the group's first norm.
func (w walk) norms() reg.Register {
	offset := asm.GP64()
	asm.IMUL3Q(operand.U8(4*groupRows), w.group, offset)
	asm.ADDQ(base("norms"), offset)
	return offset
}
