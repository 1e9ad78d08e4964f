package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

var opNames = [...]string{"Sum", "Product", "Min", "Max"}

// An instruction takes its operands in Go's order: b, a, result.
type instruction func(...operand.Op)

// instructions has one entry for each of opNames; nil leaves the work to the portable code.
type instructions [len(opNames)]instruction

var (
	single = precision{
		ops:    instructions{asm.VADDPS, asm.VMULPS, asm.VMINPS, asm.VMAXPS},
		divide: asm.VDIVPS, compare: asm.VCMPPS, fromInt: asm.VCVTSI2SSQ, broadcast: asm.VBROADCASTSS,
	}
	double = precision{
		ops:    instructions{asm.VADDPD, asm.VMULPD, asm.VMINPD, asm.VMAXPD},
		divide: asm.VDIVPD, compare: asm.VCMPPD, fromInt: asm.VCVTSI2SDQ, broadcast: asm.VBROADCASTSD,
	}
)

var floatTypes = []floatType{
	{"Float16", single, float16Layout},
	{"BFloat16", single, bfloat16Layout},
	{"Float32", single, nativeLayout},
	{"Float64", double, nativeLayout},
}

var integerTypes = []integerType{
	{"Int8", instructions{asm.VPADDB, nil, asm.VPMINSB, asm.VPMAXSB}},
	{"Int16", instructions{asm.VPADDW, asm.VPMULLW, asm.VPMINSW, asm.VPMAXSW}},
	{"Int32", instructions{asm.VPADDD, asm.VPMULLD, asm.VPMINSD, asm.VPMAXSD}},
	{"Int64", instructions{asm.VPADDQ}},
	{"Uint8", instructions{asm.VPADDB, nil, asm.VPMINUB, asm.VPMAXUB}},
	{"Uint16", instructions{asm.VPADDW, asm.VPMULLW, asm.VPMINUW, asm.VPMAXUW}},
	{"Uint32", instructions{asm.VPADDD, asm.VPMULLD, asm.VPMINUD, asm.VPMAXUD}},
	{"Uint64", instructions{asm.VPADDQ}},
	{"Bool", instructions{asm.VPMAXUB, asm.VPMINUB, asm.VPMINUB, asm.VPMAXUB}},
}

type integerType struct {
	name string
	ops  instructions
}

func (t integerType) reduce(op int) {
	forEachVector([]string{"dst", "a", "b"}, func(at []operand.Mem) {
		v := load(at[1])
		t.ops[op](at[2], v, v)
		asm.VMOVDQU(v, at[0])
	})
}
