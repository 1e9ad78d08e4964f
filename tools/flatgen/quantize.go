package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func quantize(s storage) {
	kernel("Quantize"+s.name, "(into []int16, rows []byte, norms []float32, dim int, length, shortest float32, ahead, pace uintptr)")
	into, row, norms, left, dim := base("into"), base("rows"), base("norms"), length("norms"), integer("dim")
	target, shortest := broadcast(argument("length")), broadcast(argument("shortest"))
	ahead, pace, pairs := integer("ahead"), integer("pace"), integer("dim")
	asm.INCQ(pairs)
	asm.SHRQ(operand.U8(1), pairs)

	countDown("row", left, 1, func() {
		factor, index := broadcast(at(norms, 0)), zero()
		asm.VMAXPS(shortest, factor, factor)
		asm.VDIVPS(factor, target, factor)

		// What spills past the end of a row is overwritten by the next.
		asm.Label("vectors")
		asm.PREFETCHT0(at(ahead, 0))
		asm.ADDQ(pace, ahead)
		var v [2]reg.VecVirtual
		for i := range v {
			v[i] = asm.YMM()
			s.load(operand.Mem{Base: row, Index: index, Scale: uint8(s.bytes), Disp: i * lanes * s.bytes}, v[i])
			asm.VMULPS(factor, v[i], v[i])
			asm.VCVTPS2DQ(v[i], v[i])
		}
		asm.VPACKSSDW(v[1], v[0], v[0])
		asm.VPERMQ(operand.U8(0b11_01_10_00), v[0], v[0]) // The pack interleaves its sources by halves.
		asm.VMOVDQU(v[0], operand.Mem{Base: into, Index: index, Scale: 2})
		asm.ADDQ(operand.U8(2*lanes), index)
		asm.CMPQ(index, dim)
		asm.JB(operand.LabelRef("vectors"))

		asm.LEAQ(operand.Mem{Base: row, Index: dim, Scale: uint8(s.bytes)}, row)
		asm.LEAQ(operand.Mem{Base: into, Index: pairs, Scale: pairBytes}, into)
		asm.ADDQ(operand.U8(4), norms)
	})
	asm.VZEROUPPER()
	asm.RET()
}
