package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachVector emits the rest of a function that returns how many of values it got through.
func eachVector(body func(values operand.Mem, index reg.Register)) {
	values, left, index := base("values"), length("values"), zero()
	countDown("vector", left, lanes, func() {
		body(operand.Mem{Base: values, Index: index, Scale: 4}, index)
		asm.ADDQ(operand.U8(lanes), index)
	})
	finish(index)
}

func widen() {
	kernel("Widen", "(values []float32, stored []byte) int")
	stored := base("stored")
	eachVector(func(values operand.Mem, index reg.Register) {
		v := asm.YMM()
		asm.VCVTPH2PS(operand.Mem{Base: stored, Index: index, Scale: 2}, v)
		asm.VMOVUPS(v, values)
	})
}

func narrow() {
	const toNearestEven = operand.U8(0)
	kernel("Narrow", "(stored []byte, values []float32) int")
	stored := base("stored")
	eachVector(func(values operand.Mem, index reg.Register) {
		asm.VCVTPS2PH(toNearestEven, load(values), operand.Mem{Base: stored, Index: index, Scale: 2})
	})
}

func skipBelow() {
	kernel("SkipBelow", "(values []float32, limit float32) int")
	limit := broadcast(argument("limit"))
	eachVector(func(values operand.Mem, _ reg.Register) {
		v := load(values)
		asm.VPSLLD(operand.U8(1), v, v)
		asm.VPSRLD(operand.U8(1), v, v)
		asm.VCMPPS(notLess, limit, v, v)
		asm.VTESTPS(v, v)
		asm.JNZ(operand.LabelRef("vectorDone"))
	})
}
