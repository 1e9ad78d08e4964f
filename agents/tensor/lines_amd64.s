//go:build linux

#include "textflag.h"

// R8: where row 0 would be; R9: ids; R10: their number; R11: values; R12: places or 0; R13: a row's bytes; CX: the index.
#define ARGUMENTS \
	MOVQ  shard_base+0(FP), R8; \
	MOVQ  ids_base+32(FP), R9; \
	MOVQ  ids_len+40(FP), R10; \
	MOVQ  values_base+56(FP), R11; \
	MOVQ  places_base+80(FP), R12; \
	MOVQ  rowBytes+104(FP), R13; \
	MOVQ  first+24(FP), AX; \
	IMULQ R13, AX; \
	SUBQ  AX, R8; \
	XORQ  CX, CX

// HELD finds the shard's row so many ids ahead, or if there is none, the current one.
#define HELD(ahead, row) \
	LEAQ    ahead(CX), row; \
	CMPQ    row, R10; \
	CMOVQGE CX, row; \
	MOVQ    (R9)(row*8), row; \
	IMULQ   R13, row; \
	ADDQ    R8, row

#define GIVEN(row) \
	MOVQ    CX, row; \
	TESTQ   R12, R12; \
	JZ      2(PC); \
	MOVLQSX (R12)(CX*4), row; \
	IMULQ   R13, row; \
	ADDQ    R11, row

// LINE copies the one at offset AX from SI to DI, and moves on.
#define LINE(store) \
	MOVOU (SI)(AX*1), X0; \
	MOVOU 16(SI)(AX*1), X1; \
	MOVOU 32(SI)(AX*1), X2; \
	MOVOU 48(SI)(AX*1), X3; \
	store X0, (DI)(AX*1); \
	store X1, 16(DI)(AX*1); \
	store X2, 32(DI)(AX*1); \
	store X3, 48(DI)(AX*1); \
	ADDQ  $64, AX; \
	CMPQ  AX, R13

TEXT ·gatherLines(SB), NOSPLIT, $0-112
	ARGUMENTS

row:
	HELD(24, BX)
	PREFETCHT0 (BX)
	HELD(4, BX)
	HELD(0, SI)
	GIVEN(DI)
	XORQ AX, AX

line:
	PREFETCHT0 (BX)(AX*1)
	LINE(MOVOU)
	JLT  line
	INCQ CX
	CMPQ CX, R10
	JLT  row
	RET

TEXT ·scatterLines(SB), NOSPLIT, $0-112
	ARGUMENTS

row:
	HELD(0, DI)
	GIVEN(SI)
	XORQ AX, AX

line:
	LINE(MOVNTO)
	JLT  line
	INCQ CX
	CMPQ CX, R10
	JLT  row
	SFENCE
	RET
