// pow of floats, in half of libdevice's instructions where the base and the result are positive and
// normal. libdevice has the other cases.
#pragma once

#include "machine.h"

float __nv_powf(float, float);

// The logarithm of a positive normal number, as a sum of two floats with about 30 good bits.
HELPER float2 long_log2(float x)
{
#pragma clang fp contract(off)
    const float high = 0x1.715476p+1f, low = 0x1.4ae0cp-25f; // 2 / ln 2
    int exponent = (__builtin_astype(x, int) - __builtin_astype(M_SQRT1_2_F, int)) & -0x800000;
    float excess = __builtin_astype(__builtin_astype(x, int) - exponent, float) - 1;
    // ln(1 + e) = 2 atanh(s), where s = e / (2 + e).
    float inverse = __approximate_reciprocal(2 + excess), s = excess * inverse;
    float s_error = fma(-s, excess, fma(-2.f, s, excess)) * inverse, square = s * s;
    float series = fma(fma(0x1.5c6244p-2f, square, 0x1.a59658p-2f), square, 0x1.277768p-1f);
    series = fma(series, square, 0x1.ec709ep-1f) * square;

    float whole = exponent * 0x1p-23f, first = fma(s, high, whole);
    float rest = fma(s, high, whole - first);
    rest = fma(s, series + low, fma(s_error, fma(3.f, series, high), rest));
    float sum = first + rest;
    return (float2)(sum, rest - (sum - first));
}

// 2 to the power of a sum of two floats, which must be a normal number.
HELPER float long_exp2(float first, float rest)
{
#pragma clang fp contract(off)
    const float rounder = 0x1.8p23f; // leaves the nearest integer in the low bits of a sum
    float shifted = first + rounder, f = (first - (shifted - rounder)) + rest;
    float power = fma(fma(0x1.4176aap-13f, f, 0x1.5f095cp-10f), f, 0x1.3b2dd6p-7f);
    power = fma(fma(power, f, 0x1.c6af7ap-5f), f, 0x1.ebfbdcp-3f);
    power = fma(fma(power, f, 0x1.62e43p-1f), f, 1.f);
    uint exponent = __builtin_astype(shifted, uint) << 23;
    return __builtin_astype(__builtin_astype(power, uint) + exponent, float);
}

HELPER float any_power(float x, float y)
{
#pragma clang fp contract(off)
    float2 logarithm = long_log2(x);
    float first = y * logarithm.x;
    bool is_positive_normal = __builtin_astype(x, uint) - 0x800000 < 0x7f000000;
    if (__builtin_expect(is_positive_normal & (fabs(first) < 125), 1))
        return long_exp2(first, fma(y, logarithm.y, fma(y, logarithm.x, -first)));
    return __nv_powf(x, y);
}

double __nv_pow(double, double);
HELPER double any_power(double x, double y) { return __nv_pow(x, y); }
