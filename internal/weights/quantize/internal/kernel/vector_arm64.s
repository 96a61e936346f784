//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Every instruction here is in ARMv8.0.

// Go's assembler lacks these. They take the numbers of registers, the result last.
#define FDIV4S(m, n, d) WORD $(0x6e20fc00 | (m)<<16 | (n)<<5 | (d))
#define FADD4S(m, n, d) WORD $(0x4e20d400 | (m)<<16 | (n)<<5 | (d))
#define FMINNM4S(m, n, d) WORD $(0x4ea0c400 | (m)<<16 | (n)<<5 | (d))
#define FMAX4S(m, n, d) WORD $(0x4e20f400 | (m)<<16 | (n)<<5 | (d))
#define FABS4S(n, d) WORD $(0x4ea0f800 | (n)<<5 | (d))
#define FCVTL4S(n, d) WORD $(0x0e217800 | (n)<<5 | (d))
#define FCVTL24S(n, d) WORD $(0x4e217800 | (n)<<5 | (d))
#define UMAXV8H(n, d) WORD $(0x6e70a800 | (n)<<5 | (d))
#define UMAXV4S(n, d) WORD $(0x6eb0a800 | (n)<<5 | (d))

#define FILL(value, lanes) \
	MOVW value, R5; \
	VDUP R5, lanes

// A shift to the left drops the sign.
#define LARGEST(lanes) \
	VLD1.P 32(R0), [V2.B16, V3.B16]; \
	VSHL   $1, V2.lanes, V2.lanes; \
	VSHL   $1, V3.lanes, V3.lanes; \
	VUMAX  V2.lanes, V0.lanes, V0.lanes; \
	VUMAX  V3.lanes, V1.lanes, V1.lanes; \
	SUB    $32, R1

// func largestAssembly(data *byte, bytes int, wide bool) uint32
TEXT ·largestAssembly(SB), NOSPLIT, $0-28
	MOVD  data+0(FP), R0
	MOVD  bytes+8(FP), R1
	MOVBU wide+16(FP), R2
	VMOVI $0, V0.B16
	VMOVI $0, V1.B16
	CBNZ  R2, wide

narrow:
	LARGEST(H8)
	CBNZ  R1, narrow
	VUMAX V1.H8, V0.H8, V0.H8
	UMAXV8H(0, 0)
	B     done

wide:
	LARGEST(S4)
	CBNZ  R1, wide
	VUMAX V1.S4, V0.S4, V0.S4
	UMAXV4S(0, 0)

done:
	VMOV V0.S[0], R0
	LSR  $1, R0
	MOVW R0, ret+24(FP)
	RET

#define SCALE 16
#define LOWEST 17
#define HIGHEST 18
#define WHOLE 19
#define HALF V21
#define KEPT V22
#define EXPONENT V23
#define SMALLEST V24
#define TO_LARGE V25
#define REBIAS V26
#define SIGN V27
#define ZERO V28

// V is register n. The quotient is rounded as in lookUp, and FMINNM turns NaN into the highest value.
#define DIVIDE(n, V) \
	FDIV4S(SCALE, n, n); \
	FMINNM4S(HIGHEST, n, n); \
	FMAX4S(LOWEST, n, n); \
	VADD HALF.S4, V.S4, V.S4; \
	VAND KEPT.B16, V.B16, V.B16

// Adding a number whose last place is one step of the code leaves the count of steps in the low byte, with ties to even.
// For integers that number is WHOLE. For fp8 it is 2^20 times the value's power of two, which counts as at least 2^-6;
// its exponent is then added to the count, and REBIAS and the sign remain to be applied.
#define TO_FP8(n, V) \
	VAND  EXPONENT.B16, V.B16, V4.B16; \
	VUMAX SMALLEST.S4, V4.S4, V4.S4; \
	VADD  TO_LARGE.S4, V4.S4, V4.S4; \
	FABS4S(n, n); \
	FADD4S(4, n, n); \
	VUSRA $20, V4.S4, V.S4

// Of each value in V0 to V3, VUZP1 gathers the low byte and VUZP2 the high one.
#define GATHER(UNZIP, V) \
	UNZIP V1.H8, V0.H8, V4.H8; \
	UNZIP V3.H8, V2.H8, V5.H8; \
	UNZIP V5.B16, V4.B16, V.B16

// func encodeAssembly(output, data *byte, values int, f Float, c Code, scale, lowest, highest float32)
TEXT ·encodeAssembly(SB), NOSPLIT, $0-52
	MOVD output+0(FP), R0
	MOVD data+8(FP), R1
	MOVD values+16(FP), R2
	MOVD f+24(FP), R3
	MOVD c+32(FP), R4
	FILL(scale+40(FP), V16.S4)
	FILL(lowest+44(FP), V17.S4)
	FILL(highest+48(FP), V18.S4)
	FILL($0x4b400000, V19.S4) // 0x1.8p23
	FILL($0x7f800000, EXPONENT.S4)
	FILL($((127-6)<<23), SMALLEST.S4)
	FILL($(20<<23), TO_LARGE.S4)
	VMOVI $(((127-6+20)<<3)&255), REBIAS.B16
	VMOVI $0x80, SIGN.B16
	VMOVI $0, ZERO.B16

	// A bf16 drops 16 bits of a quotient, an f16 13, and an f32 none.
	MOVD $0x10000, R6
	MOVD $0x2000, R7
	MOVD $1, R8
	CMP  $const_F16, R3
	CSEL EQ, R7, R6, R6
	CSEL GT, R8, R6, R6
	LSR  $1, R6, R7
	VDUP R7, HALF.S4
	NEG  R6, R7
	VDUP R7, KEPT.S4

loop:
	CMP    $const_F16, R3
	BGT    single
	VLD1.P 32(R1), [V4.H8, V5.H8]
	BEQ    half
	VZIP1  V4.H8, ZERO.H8, V0.H8
	VZIP2  V4.H8, ZERO.H8, V1.H8
	VZIP1  V5.H8, ZERO.H8, V2.H8
	VZIP2  V5.H8, ZERO.H8, V3.H8
	B      divide

half:
	FCVTL4S(4, 0)
	FCVTL24S(4, 1)
	FCVTL4S(5, 2)
	FCVTL24S(5, 3)
	B divide

single:
	VLD1.P 64(R1), [V0.S4, V1.S4, V2.S4, V3.S4]

divide:
	DIVIDE(0, V0)
	DIVIDE(1, V1)
	DIVIDE(2, V2)
	DIVIDE(3, V3)
	CMP  $const_Int8, R4
	BGE  integer
	GATHER(VUZP2, V6)
	TO_FP8(0, V0)
	TO_FP8(1, V1)
	TO_FP8(2, V2)
	TO_FP8(3, V3)
	GATHER(VUZP1, V0)
	VSUB REBIAS.B16, V0.B16, V0.B16
	VBIT SIGN.B16, V6.B16, V0.B16
	B    bytes

integer:
	FADD4S(WHOLE, 0, 0)
	FADD4S(WHOLE, 1, 1)
	FADD4S(WHOLE, 2, 2)
	FADD4S(WHOLE, 3, 3)
	GATHER(VUZP1, V0)
	BEQ    bytes
	VUZP2  V0.B16, V0.B16, V1.B16
	VUZP1  V0.B16, V0.B16, V0.B16
	VSLI   $4, V1.B8, V0.B8
	VMOVI  $0x88, V1.B8
	VEOR   V1.B8, V0.B8, V0.B8 // in four bits, this adds 8
	VST1.P [V0.B8], 8(R0)
	B      next

bytes:
	VST1.P [V0.B16], 16(R0)

next:
	SUB  $16, R2
	CBNZ R2, loop
	RET
