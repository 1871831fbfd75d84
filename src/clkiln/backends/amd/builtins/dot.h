// AMD's instructions for dot_product.cl.
#pragma once

uint amd_udot4(uint, uint, uint, bool) __asm("llvm.amdgcn.udot4");
int amd_sdot4(uint, uint, int, bool) __asm("llvm.amdgcn.sdot4");
int amd_sudot4(bool, uint, bool, uint, int, bool) __asm("llvm.amdgcn.sudot4");

#if defined(MIXED_DOT_PRODUCTS)
#define DOT_uu(a, b) amd_udot4(a, b, 0, false)
#define DOT_ss(a, b) amd_sudot4(true, a, true, b, 0, false)
#define DOT_us(a, b) amd_sudot4(false, a, true, b, 0, false)
#elif defined(SAME_DOT_PRODUCTS)
#define DOT_uu(a, b) amd_udot4(a, b, 0, false)
#define DOT_ss(a, b) amd_sdot4(a, b, 0, false)
// With its top bit flipped, an unsigned byte is a signed one that is 128 less.
#define DOT_us(a, b) (DOT_ss(a ^ 0x80808080, b) - DOT_ss(0x80808080, b))
#endif
