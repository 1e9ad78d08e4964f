package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	panelVectors = 2 // Twelve sums, two vectors of queries, a row's pair and a product fill the registers.
	pairBytes    = 4
)

// The fields of the package's panelLimits.
const (
	limitUnit = iota * panelVectors * vectorBytes
	limitOffset
	limitSlope
	limitFloor
)

func sift() {
	kernel("Sift", "(passed []uint32, panel, rows []int16, limits, norms []float32, pairs, groups int, ahead, pace uintptr) int")
	w := newWalk("pairs", pairBytes)
	w.eachGroup(func() {
		sums, panel, left := zeros(groupRows*panelVectors), base("panel"), integer("pairs")
		pairs := func(n int) {
			for p := range n {
				var queries [panelVectors]reg.VecVirtual
				for j := range queries {
					queries[j] = load(at(panel, (p*panelVectors+j)*vectorBytes))
				}
				for i := range groupRows {
					pair := broadcast(w.row(i, p*pairBytes))
					var products [panelVectors]reg.VecVirtual
					for j, q := range queries {
						products[j] = asm.YMM()
						asm.VPMADDWD(q, pair, products[j])
					}
					for j, product := range products {
						asm.VPADDD(product, sums[i*panelVectors+j], sums[i*panelVectors+j])
					}
				}
			}
			w.advance(operand.U8(n * pairBytes))
			asm.ADDQ(operand.U32(n*panelVectors*vectorBytes), panel)
		}
		countDown("vector", left, lanes/2, func() {
			w.prefetch()
			pairs(lanes / 2)
		})
		countDown("pair", left, 1, func() { pairs(1) })
		w.note(siftMask(sums, w.norms()))
	})
}

// siftMask has a bit for each query that some row passes, and sets the flags by it.
func siftMask(sums []reg.VecVirtual, norms reg.Register) reg.GPVirtual {
	limits := base("limits")
	for i := range groupRows {
		norm := broadcast(at(norms, 4*i))
		for j := range panelVectors {
			sum, less := sums[i*panelVectors+j], load(at(limits, limitOffset+j*vectorBytes))
			asm.VFMADD231PS(at(limits, limitSlope+j*vectorBytes), norm, less)
			asm.VCVTDQ2PS(sum, sum)
			asm.VFMSUB132PS(at(limits, limitUnit+j*vectorBytes), less, sum)
			asm.VMULPS(norm, sum, sum)
			if i > 0 {
				asm.VMAXPS(sum, sums[j], sums[j])
			}
		}
	}
	var masks [panelVectors]reg.GPVirtual
	for j := range masks {
		masks[j] = asm.GP64()
		asm.VCMPPS(notLess, at(limits, limitFloor+j*vectorBytes), sums[j], sums[j])
		asm.VMOVMSKPS(sums[j], masks[j].As32())
	}
	asm.SHLL(operand.U8(lanes), masks[1].As32())
	asm.ORL(masks[1].As32(), masks[0].As32())
	return masks[0]
}
