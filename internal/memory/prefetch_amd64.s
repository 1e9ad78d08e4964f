#include "textflag.h"

// func Prefetch(address unsafe.Pointer)
TEXT ·Prefetch(SB), NOSPLIT, $0-8
	MOVQ address+0(FP), AX
	PREFETCHT1 (AX)
	PREFETCHT1 64(AX)
	RET
