package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A layout moves one vector of memory to and from the registers that it is computed in.
type layout struct {
	load  func(from operand.Mem) []reg.VecVirtual
	round func(v reg.VecVirtual) // Only where store truncates.
	store func(values []reg.VecVirtual, to operand.Mem)
}

func nativeLayout() layout {
	return layout{
		load:  func(from operand.Mem) []reg.VecVirtual { return []reg.VecVirtual{load(from)} },
		store: func(values []reg.VecVirtual, to operand.Mem) { asm.VMOVDQU(values[0], to) },
	}
}

func float16Layout() layout {
	const nearestEven = operand.U8(0)
	return layout{
		load: func(from operand.Mem) []reg.VecVirtual {
			low, high := asm.YMM(), asm.YMM()
			asm.VCVTPH2PS(from, low)
			asm.VCVTPH2PS(from.Offset(vectorBytes/2), high)
			return []reg.VecVirtual{low, high}
		},
		store: func(values []reg.VecVirtual, to operand.Mem) {
			asm.VCVTPS2PH(nearestEven, values[0], to)
			asm.VCVTPS2PH(nearestEven, values[1], to.Offset(vectorBytes/2))
		},
	}
}

// bfloat16Layout splits a vector into its even and odd elements, which takes no shuffles across
// lanes: a bfloat16 is the upper half of a float32.
func bfloat16Layout() layout {
	const half, oddWords = operand.U8(16), operand.U8(0b10101010)
	upperHalf, belowTie, one := broadcast(0xffff0000), broadcast(0x7fff), broadcast(1)
	return layout{
		load: func(from operand.Mem) []reg.VecVirtual {
			even, odd := asm.YMM(), load(from)
			asm.VPSLLD(half, odd, even)
			asm.VPAND(upperHalf, odd, odd)
			return []reg.VecVirtual{even, odd}
		},
		round: func(v reg.VecVirtual) {
			lastKeptBit := asm.YMM()
			asm.VPSRLD(half, v, lastKeptBit)
			asm.VPAND(one, lastKeptBit, lastKeptBit)
			asm.VPADDD(belowTie, v, v)
			asm.VPADDD(lastKeptBit, v, v)
		},
		store: func(values []reg.VecVirtual, to operand.Mem) {
			even, odd := values[0], values[1]
			asm.VPSRLD(half, even, even)
			asm.VPBLENDW(oddWords, odd, even, even)
			asm.VMOVDQU(even, to)
		},
	}
}
