//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define EIGHT(name, pair) \
	DATA name<>+0(SB)/8, pair; DATA name<>+8(SB)/8, pair; DATA name<>+16(SB)/8, pair; DATA name<>+24(SB)/8, pair; \
	GLOBL name<>(SB), RODATA|NOPTR, $32

EIGHT(one, $0x0000000100000001)
EIGHT(eight, $0x0000000800000008)
EIGHT(unsigned16, $0x7fff7fff7fff7fff)
EIGHT(unsigned32, $0x7fffffff7fffffff)
EIGHT(bf16Half, $0x00007fff00007fff)
EIGHT(bf16Bits, $0xffff0000ffff0000)
EIGHT(fp8Half, $0xc407ffffc407ffff) // half a step less one, and the change of bias
EIGHT(fp8Sign, $0xffffff80ffffff80) // negative, so that signed packing keeps it
EIGHT(float512, $0x4400000044000000)
EIGHT(eightBytes, $0x0808080808080808)
EIGHT(nibblePlaces, $0x1001100110011001)

// Packing works within each half of a register; this puts the groups of four back in order.
DATA order<>+0(SB)/8, $0x0000000400000000
DATA order<>+8(SB)/8, $0x0000000500000001
DATA order<>+16(SB)/8, $0x0000000600000002
DATA order<>+24(SB)/8, $0x0000000700000003
GLOBL order<>(SB), RODATA|NOPTR, $32

// func largestAssembly(data *byte, bytes int, wide bool) uint32
TEXT ·largestAssembly(SB), NOSPLIT, $0-28
	MOVQ  data+0(FP), SI
	MOVQ  bytes+8(FP), CX
	VPXOR Y0, Y0, Y0
	CMPB  wide+16(FP), $0
	JNE   wide
	VMOVDQU unsigned16<>(SB), Y2

narrowLoop:
	VPAND   -32(SI)(CX*1), Y2, Y1
	VPMAXUW Y1, Y0, Y0
	SUBQ    $32, CX
	JNZ     narrowLoop
	VPSRLD  $16, Y0, Y1
	VPAND   bf16Half<>(SB), Y0, Y0
	VPMAXUD Y1, Y0, Y0
	JMP     reduce

wide:
	VMOVDQU unsigned32<>(SB), Y2

wideLoop:
	VPAND   -32(SI)(CX*1), Y2, Y1
	VPMAXUD Y1, Y0, Y0
	SUBQ    $32, CX
	JNZ     wideLoop

reduce:
	VEXTRACTI128 $1, Y0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0xb1, X0, X1
	VPMAXUD      X1, X0, X0
	VMOVD        X0, AX
	MOVL         AX, ret+24(FP)
	VZEROUPPER
	RET

#define SCALE Y15
#define LOWEST Y14
#define HIGHEST Y13
#define ONE Y12
#define ORDER Y11

// Each of these loads eight values, divides them by the scale and rounds them to their own type.
#define QUOTIENT_BF16(offset, V) \
	VPMOVZXWD offset(SI), V; \
	VPSLLD    $16, V, V; \
	VDIVPS    SCALE, V, V; \
	VPSRLD    $16, V, Y4; \
	VPAND     ONE, Y4, Y4; \
	VPADDD    bf16Half<>(SB), V, V; \
	VPADDD    Y4, V, V; \
	VPAND     bf16Bits<>(SB), V, V

#define QUOTIENT_F16(offset, V) \
	VCVTPH2PS offset(SI), V; \
	VDIVPS    SCALE, V, V; \
	VCVTPS2PH $0, V, X4; \
	VCVTPH2PS X4, V

#define QUOTIENT_F32(offset, V) \
	VMOVUPS offset(SI), V; \
	VDIVPS  SCALE, V, V

#define CLAMP(V) \
	VMINPS HIGHEST, V, V; \
	VMAXPS LOWEST, V, V

// The code is the larger of the normal one and the subnormal one, which stops at eight.
#define TO_FP8(V) \
	VPAND     unsigned32<>(SB), V, Y4; \
	VPSRAD    $24, V, V; \
	VPAND     fp8Sign<>(SB), V, V; \
	VMULPS    float512<>(SB), Y4, Y5; \
	VCVTPS2DQ Y5, Y5; \
	VPMINSD   eight<>(SB), Y5, Y5; \
	VPSRLD    $20, Y4, Y6; \
	VPAND     ONE, Y6, Y6; \
	VPADDD    fp8Half<>(SB), Y4, Y4; \
	VPADDD    Y6, Y4, Y4; \
	VPSRAD    $20, Y4, Y4; \
	VPMAXSD   Y5, Y4, Y4; \
	VPOR      Y4, V, V

// func encodeAssembly(output, data *byte, values int, f Float, c Code, scale, lowest, highest float32)
TEXT ·encodeAssembly(SB), NOSPLIT, $0-52
	MOVQ         output+0(FP), DI
	MOVQ         data+8(FP), SI
	MOVQ         values+16(FP), CX
	MOVQ         f+24(FP), AX
	MOVQ         c+32(FP), BX
	VBROADCASTSS scale+40(FP), SCALE
	VBROADCASTSS lowest+44(FP), LOWEST
	VBROADCASTSS highest+48(FP), HIGHEST
	VMOVDQU      one<>(SB), ONE
	VMOVDQU      order<>(SB), ORDER

loop:
	CMPQ AX, $const_F16
	JEQ  half
	JGT  single
	QUOTIENT_BF16(0, Y0)
	QUOTIENT_BF16(16, Y1)
	QUOTIENT_BF16(32, Y2)
	QUOTIENT_BF16(48, Y3)
	ADDQ $64, SI
	JMP  clamp

half:
	QUOTIENT_F16(0, Y0)
	QUOTIENT_F16(16, Y1)
	QUOTIENT_F16(32, Y2)
	QUOTIENT_F16(48, Y3)
	ADDQ $64, SI
	JMP  clamp

single:
	QUOTIENT_F32(0, Y0)
	QUOTIENT_F32(32, Y1)
	QUOTIENT_F32(64, Y2)
	QUOTIENT_F32(96, Y3)
	ADDQ $128, SI

clamp:
	CLAMP(Y0)
	CLAMP(Y1)
	CLAMP(Y2)
	CLAMP(Y3)
	CMPQ BX, $const_FP8
	JNE  integer
	TO_FP8(Y0)
	TO_FP8(Y1)
	TO_FP8(Y2)
	TO_FP8(Y3)
	JMP  pack

integer:
	VCVTPS2DQ Y0, Y0
	VCVTPS2DQ Y1, Y1
	VCVTPS2DQ Y2, Y2
	VCVTPS2DQ Y3, Y3

pack:
	VPACKSSDW Y1, Y0, Y0
	VPACKSSDW Y3, Y2, Y2
	VPACKSSWB Y2, Y0, Y0
	VPERMD    Y0, ORDER, Y0
	CMPQ      BX, $const_Int4
	JEQ       nibbles
	VMOVDQU   Y0, (DI)
	ADDQ      $32, DI
	JMP       next

nibbles:
	VPADDB       eightBytes<>(SB), Y0, Y0
	VPMADDUBSW   nibblePlaces<>(SB), Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSWB    X1, X0, X0
	VMOVDQU      X0, (DI)
	ADDQ         $16, DI

next:
	SUBQ $32, CX
	JNZ  loop
	VZEROUPPER
	RET
