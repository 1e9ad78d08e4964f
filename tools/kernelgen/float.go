package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type floatType struct {
	name      string
	precision precision
	newLayout func() layout
}

// precision holds the instructions for the width that a type computes in.
type precision struct {
	ops                        instructions
	divide, compare, broadcast instruction
	fromInt                    func(n, rest, result operand.Op)
}

func (t floatType) reduce(op int) {
	layout := t.newLayout()
	selects := opNames[op] == "Min" || opNames[op] == "Max"
	forEachVector([]string{"dst", "a", "b"}, func(at []operand.Mem) {
		a, b := layout.load(at[1]), layout.load(at[2])
		for i, v := range a {
			if selects { // The result is exact, but may have dropped a NaN operand.
				nans := t.findNaNs(v, b[i])
				t.precision.ops[op](b[i], v, v)
				asm.VORPS(nans, v, v)
			} else {
				t.precision.ops[op](b[i], v, v)
				t.finish(layout, v)
			}
		}
		layout.store(a, at[0])
	})
}

func (t floatType) divide() {
	layout := t.newLayout()
	n := asm.YMM()
	asm.VPXOR(n, n, n)
	t.precision.fromInt(asm.Load(asm.Param("n"), asm.GP64()), n.AsX(), n.AsX())
	t.precision.broadcast(n.AsX(), n)
	forEachVector([]string{"data"}, func(at []operand.Mem) {
		values := layout.load(at[0])
		for _, v := range values {
			t.precision.divide(n, v, v)
			t.finish(layout, v)
		}
		layout.store(values, at[0])
	})
}

// finish rounds a result and makes its NaNs canonical, in that order, since rounding would
// carry out of a NaN with all bits set.
func (t floatType) finish(layout layout, v reg.VecVirtual) {
	nans := t.findNaNs(v, v)
	if layout.round != nil {
		layout.round(v)
	}
	asm.VORPS(nans, v, v)
}

// findNaNs sets all the bits of each lane where a or b is a NaN, which is the canonical NaN.
func (t floatType) findNaNs(a, b reg.VecVirtual) reg.VecVirtual {
	const unordered = operand.U8(3)
	nans := asm.YMM()
	t.precision.compare(unordered, b, a, nans)
	return nans
}
