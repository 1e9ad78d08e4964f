package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32
	unroll      = 4
)

// forEachVector emits the rest of a function: body, for each whole vector of the named slices.
func forEachVector(slices []string, body func(at []operand.Mem)) {
	var pointers []reg.Register
	for _, name := range slices {
		pointers = append(pointers, asm.Load(asm.Param(name).Base(), asm.GP64()))
	}
	left := asm.Load(asm.Param(slices[0]).Len(), asm.GP64())

	for _, vectors := range []int{unroll, 1} {
		stride := operand.U32(vectors * vectorBytes)
		loop, done := fmt.Sprint("by", vectors), fmt.Sprint("doneBy", vectors)
		asm.Label(loop)
		asm.CMPQ(left, stride)
		asm.JB(operand.LabelRef(done))
		for vector := range vectors {
			var at []operand.Mem
			for _, pointer := range pointers {
				at = append(at, operand.Mem{Base: pointer, Disp: vector * vectorBytes})
			}
			body(at)
		}
		for _, pointer := range pointers {
			asm.ADDQ(stride, pointer)
		}
		asm.SUBQ(stride, left)
		asm.JMP(operand.LabelRef(loop))
		asm.Label(done)
	}
	asm.VZEROUPPER()
	asm.RET()
}

func load(from operand.Mem) reg.VecVirtual {
	v := asm.YMM()
	asm.VMOVDQU(from, v)
	return v
}

func broadcast(value uint32) reg.VecVirtual {
	scalar, v := asm.GP32(), asm.YMM()
	asm.MOVL(operand.U32(value), scalar)
	asm.VMOVD(scalar, v.AsX())
	asm.VPBROADCASTD(v.AsX(), v)
	return v
}
