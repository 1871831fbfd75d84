// What the arithmetic chapters need from the GPU: libdevice, and a few instructions in machine.cl.
// They use nothing else of it, so the tests can run them on a CPU.
#pragma once

#include "types.h"

// libdevice names the float form of `sin` __nv_sinf, and the double form __nv_sin.
#define LIBDEVICE_float(name) __nv_##name##f
#define LIBDEVICE_double(name) __nv_##name
#define LIBDEVICE(T, name) LIBDEVICE_##T(name)

float __nv_fast_sinf(float), __nv_fast_cosf(float), __nv_fast_tanf(float);
float __nv_fast_expf(float), __nv_fast_exp10f(float), __nv_fast_powf(float, float);
float __nv_fast_logf(float), __nv_fast_log2f(float), __nv_fast_log10f(float);
float __nv_fast_fdividef(float, float);
int __nv_mul24(int, int);
uint __nv_umul24(uint, uint);
int __nv_sad(int, int, int);
uint __nv_usad(uint, uint, uint);
long __nv_mul64hi(long, long);
ulong __nv_umul64hi(ulong, ulong);

// OpenCL's suffix for each rounding mode, and libdevice's.
#define FOR_ROUNDINGS(M, ...) \
    M(_rte, rn, __VA_ARGS__) M(_rtz, rz, __VA_ARGS__) M(_rtp, ru, __VA_ARGS__) \
    M(_rtn, rd, __VA_ARGS__)

float __approximate_sqrt(float);
float __approximate_reciprocal(float); // of a normal number
float __half_to_float(ushort bits);
#define DECLARE_TO_HALF(rounding, ...) \
    ushort __float_to_half##rounding(float), __double_to_half##rounding(double);
FOR_ROUNDINGS(DECLARE_TO_HALF)
