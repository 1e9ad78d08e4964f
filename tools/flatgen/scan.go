package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type metric string

const (
	innerProduct metric = "InnerProduct"
	cosine       metric = "Cosine"
	l2           metric = "L2"
)

type storage struct {
	name  string
	bytes int
	load  func(from, to operand.Op)
}

var (
	full = storage{"Full", 4, func(from, to operand.Op) { asm.VMOVUPS(from, to) }}
	half = storage{"Half", 2, func(from, to operand.Op) { asm.VCVTPH2PS(from, to) }}
)

// laneMasks is a vector of ones and a vector of zeros: a load across them keeps the first lanes.
func laneMasks() operand.Mem {
	masks := asm.GLOBL("laneMasks", asm.RODATA|asm.NOPTR)
	for i := range 2 * lanes {
		asm.DATA(4*i, operand.I32(i/lanes-1))
	}
	return masks
}

func scan(m metric, s storage, masks operand.Mem) {
	kernel("Scan"+string(m)+s.name, "(passed []uint32, scores, query []float32, rows []byte, norms []float32, "+
		"dim, groups int, queryNorm, bound float32, ahead, pace uintptr) int")
	w, bound := newWalk("dim", s.bytes), broadcast(argument("bound"))

	odd, table := integer("dim"), asm.GP64()
	asm.ANDQ(operand.U8(lanes-1), odd)
	asm.NEGQ(odd)
	asm.LEAQ(masks, table)
	oddLanes := load(operand.Mem{Base: table, Index: odd, Scale: 4, Disp: vectorBytes})

	w.eachGroup(func() {
		sums, query, left := zeros(groupRows), base("query"), integer("dim")
		accumulate := func(masked bool) {
			q := load(at(query, 0))
			for i, sum := range sums {
				v := asm.YMM()
				var row operand.Op = w.row(i, 0)
				if s.bytes != full.bytes || masked {
					s.load(row, v)
					row = v
				}
				if masked {
					asm.VANDPS(oddLanes, v, v)
				}
				// Not fused, to round as the portable code does.
				if m == l2 {
					asm.VSUBPS(row, q, v)
					asm.VMULPS(v, v, v)
				} else {
					asm.VMULPS(row, q, v)
				}
				asm.VADDPS(v, sum, sum)
			}
		}
		countDown("vector", left, lanes, func() {
			accumulate(false)
			w.prefetch()
			w.advance(operand.U8(lanes * s.bytes))
			asm.ADDQ(operand.U8(vectorBytes), query)
		})
		asm.TESTQ(left, left)
		asm.JZ(operand.LabelRef("total"))
		accumulate(true)
		asm.IMUL3Q(operand.U8(s.bytes), left, left)
		w.advance(left)

		asm.Label("total")
		scores := totals(sums)
		if m == cosine {
			asm.VDIVPS(at(w.norms(), 0), scores, scores)
			asm.VDIVPS(broadcast(argument("queryNorm")), scores, scores)
		}
		predicate, passes, mask := notLess, asm.YMM(), asm.GP64()
		if m == l2 {
			predicate = notGreater
		}
		asm.VCMPPS(predicate, bound, scores, passes)
		asm.VMOVMSKPS(passes, mask.As32())
		asm.ANDL(operand.U8(1<<groupRows-1), mask.As32())
		w.note(mask)
		offset := asm.GP64()
		asm.IMUL3Q(operand.U8(vectorBytes), w.count, offset)
		asm.VMOVUPS(scores, operand.Mem{Base: base("scores"), Index: offset, Scale: 1, Disp: -vectorBytes})
	})
}

// totals adds each sum's lanes as a balanced tree, and leaves total i in lane i.
func totals(s []reg.VecVirtual) reg.VecVirtual {
	for i := 0; i < groupRows; i += 2 {
		asm.VHADDPS(s[i+1], s[i], s[i])
	}
	asm.VHADDPS(s[2], s[0], s[0])
	asm.VHADDPS(s[4], s[4], s[4])
	asm.VPERM2F128(operand.U8(0x21), s[4], s[0], s[1])
	asm.VBLENDPS(operand.U8(0xf0), s[4], s[0], s[0])
	asm.VADDPS(s[1], s[0], s[0])
	return s[0]
}
