package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	panelVectors = 2 // Twelve sums, two vectors of queries and a row's element fill the registers.
	siftUnroll   = 4
)

func sift() {
	kernel("Sift", "(passed []uint32, panel, limits, rows, norms []float32, dim, groups int, ahead, pace uintptr) int")
	w := newWalk(full.bytes)
	w.eachGroup(func() {
		sums, panel, left := zeros(groupRows*panelVectors), base("panel"), integer("dim")
		elements := func(n int) {
			for e := range n {
				var queries [panelVectors]reg.VecVirtual
				for j := range queries {
					queries[j] = load(at(panel, (e*panelVectors+j)*vectorBytes))
				}
				for i := range groupRows {
					v := broadcast(w.row(i, e*full.bytes))
					for j, q := range queries {
						asm.VFMADD231PS(q, v, sums[i*panelVectors+j])
					}
				}
				if e%2 == 1 {
					w.prefetch()
				}
			}
			w.advance(operand.U8(n * full.bytes))
			asm.ADDQ(operand.U32(n*panelVectors*vectorBytes), panel)
		}
		countDown("unrolled", left, siftUnroll, func() { elements(siftUnroll) })
		countDown("single", left, 1, func() { elements(1) })

		norms, limits := w.norms(), base("limits")
		for i := range groupRows {
			norm := broadcast(at(norms, 4*i))
			for j := range panelVectors {
				sum := sums[i*panelVectors+j]
				asm.VFNMADD231PS(at(limits, (panelVectors+j)*vectorBytes), norm, sum)
				if i > 0 {
					asm.VMAXPS(sum, sums[j], sums[j])
				}
			}
		}
		var masks [panelVectors]reg.GPVirtual
		for j := range masks {
			masks[j] = asm.GP64()
			asm.VCMPPS(notLess, at(limits, j*vectorBytes), sums[j], sums[j])
			asm.VMOVMSKPS(sums[j], masks[j].As32())
		}
		asm.SHLL(operand.U8(lanes), masks[1].As32())
		asm.ORL(masks[1].As32(), masks[0].As32())
		w.note(masks[0])
	})
}
