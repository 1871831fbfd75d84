// Integer functions.
#include "machine.h"

#define ROTATE_8 __builtin_rotateleft8
#define ROTATE_16 __builtin_rotateleft16
#define ROTATE_32 __builtin_rotateleft32
#define ROTATE_64 __builtin_rotateleft64

#define INTEGER(T, U, bits) \
    DEFINE_1(U, abs, T, x < 0 ? -(U)x : (U)x) \
    DEFINE_2(U, abs_diff, T, T, \
             bits == 64 ? (U)max(x, y) - (U)min(x, y) \
             : LEAST(T) < 0 ? (uint)__nv_sad(x, y, 0) : __nv_usad(x, y, 0)) \
    DEFINE_2(T, add_sat, T, T, __builtin_elementwise_add_sat(x, y)) \
    DEFINE_2(T, sub_sat, T, T, __builtin_elementwise_sub_sat(x, y)) \
    DEFINE_2(T, hadd, T, T, (x & y) + ((x ^ y) >> 1)) \
    DEFINE_2(T, rhadd, T, T, (x | y) - ((x ^ y) >> 1)) \
    DEFINE_2(T, max, T, T, __builtin_elementwise_max(x, y)) \
    DEFINE_2(T, min, T, T, __builtin_elementwise_min(x, y)) \
    DEFINE_3(T, clamp, T, T, T, min(max(x, y), z)) \
    DEFINE_1(T, clz, T, __builtin_clzg((U)x, bits)) \
    DEFINE_1(T, ctz, T, __builtin_ctzg((U)x, bits)) \
    DEFINE_1(T, popcount, T, __builtin_popcountg((U)x)) \
    DEFINE_2(T, rotate, T, T, ROTATE_##bits(x, y)) \
    DEFINE_3(T, mad_hi, T, T, T, (U)mul_hi(x, y) + (U)z) \
    FOR_VECTORS(SCALAR_Y, T, max, T) \
    FOR_VECTORS(SCALAR_Y, T, min, T) \
    FOR_VECTORS(SCALAR_YZ, T, clamp)

// W is twice as wide as T, and holds x * y + z.
#define NARROW(T, U, bits, W) \
    INTEGER(T, U, bits) \
    DEFINE_2(T, mul_hi, T, T, (W)x * (W)y >> bits) \
    DEFINE_3(T, mad_sat, T, T, T, clamp((W)((W)x * (W)y + z), (W)LEAST(T), (W)MOST(T))) \
    DEFINE_2(W, upsample, T, U, (W)x << bits | y)

NARROW(char, uchar, 8, short)
NARROW(uchar, uchar, 8, ushort)
NARROW(short, ushort, 16, int)
NARROW(ushort, ushort, 16, uint)
NARROW(int, uint, 32, long)
NARROW(uint, uint, 32, ulong)
INTEGER(long, ulong, 64)
INTEGER(ulong, ulong, 64)

HELPER long saturating_mad(long x, long y, long z)
{
    ulong low = (ulong)x * (ulong)y + (ulong)z;
    long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
    return high == (long)low >> 63 ? (long)low : high < 0 ? LONG_MIN : LONG_MAX;
}

DEFINE_2(long, mul_hi, long, long, __nv_mul64hi(x, y))
DEFINE_2(ulong, mul_hi, ulong, ulong, __nv_umul64hi(x, y))
DEFINE_3(long, mad_sat, long, long, long, saturating_mad(x, y, z))
DEFINE_3(ulong, mad_sat, ulong, ulong, ulong, mul_hi(x, y) ? ULONG_MAX : add_sat(x * y, z))

// Beyond 24 bits the results are the implementation's to define, and these are the driver's:
// mul24 drops the upper bits and mad24 keeps them.
DEFINE_2(int, mul24, int, int, __nv_mul24(x, y))
DEFINE_2(uint, mul24, uint, uint, __nv_umul24(x, y))
DEFINE_3(int, mad24, int, int, int, (uint)x * (uint)y + (uint)z)
DEFINE_3(uint, mad24, uint, uint, uint, x * y + z)
