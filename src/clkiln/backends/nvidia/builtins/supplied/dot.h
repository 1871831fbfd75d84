// NVIDIA's instructions for dot_product.cl.
#pragma once

#if CAPABILITY >= 61
int nvidia_dot_ss(uint, uint, int) __asm("llvm.nvvm.idp4a.s.s");
int nvidia_dot_uu(uint, uint, int) __asm("llvm.nvvm.idp4a.u.u");
int nvidia_dot_us(uint, uint, int) __asm("llvm.nvvm.idp4a.u.s");
#define DOT_ss(a, b) nvidia_dot_ss(a, b, 0)
#define DOT_uu(a, b) nvidia_dot_uu(a, b, 0)
#define DOT_us(a, b) nvidia_dot_us(a, b, 0)
#endif
