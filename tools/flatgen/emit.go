package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes       = 8
	vectorBytes = 32
	groupRows   = 6
)

// Predicates of VCMPPS that are true of NaN.
const (
	notLess    = operand.U8(0x15)
	notGreater = operand.U8(0x1a)
)

func integer(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }
func base(name string) reg.Register    { return asm.Load(asm.Param(name).Base(), asm.GP64()) }
func length(name string) reg.Register  { return asm.Load(asm.Param(name).Len(), asm.GP64()) }

func at(pointer reg.Register, offset int) operand.Mem {
	return operand.Mem{Base: pointer, Disp: offset}
}

// argument addresses a parameter on the stack, which spares a register.
func argument(name string) operand.Mem {
	parameter, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return parameter.Addr
}

func broadcast(from operand.Mem) reg.VecVirtual {
	v := asm.YMM()
	asm.VBROADCASTSS(from, v)
	return v
}

func load(from operand.Mem) reg.VecVirtual {
	v := asm.YMM()
	asm.VMOVUPS(from, v)
	return v
}

func zeros(n int) []reg.VecVirtual {
	vectors := make([]reg.VecVirtual, n)
	for i := range vectors {
		vectors[i] = asm.YMM()
		asm.VXORPS(vectors[i], vectors[i], vectors[i])
	}
	return vectors
}

// countDown repeats body while it can take step from left.
func countDown(label string, left reg.Register, step int, body func()) {
	asm.CMPQ(left, operand.U8(step))
	asm.JB(operand.LabelRef(label + "Done"))
	asm.Label(label)
	body()
	asm.SUBQ(operand.U8(step), left)
	asm.CMPQ(left, operand.U8(step))
	asm.JAE(operand.LabelRef(label))
	asm.Label(label + "Done")
}

// finish returns a count.
func finish(count reg.Register) {
	asm.Store(count, asm.ReturnIndex(0))
	asm.VZEROUPPER()
	asm.RET()
}

func zero() reg.GPVirtual {
	r := asm.GP64()
	asm.XORQ(r, r)
	return r
}
