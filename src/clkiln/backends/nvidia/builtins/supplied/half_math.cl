// cl_khr_fp16: the mathematical, common and geometric functions. What the GPU has an instruction
// for is written on whole vectors, so that it stays packed. The rest is computed in float, which
// has more than twice the digits, so that rounding twice changes no exact result.
#include "half.h"

#define WIDENED_1(N, f) BUILTIN half##N f(half##N x) { return narrow(f(wide(x))); }
#define WIDENED_2(N, f) \
    BUILTIN half##N f(half##N x, half##N y) { return narrow(f(wide(x), wide(y))); }
#define WITH_INTEGER(N, f) BUILTIN half##N f(half##N x, int##N n) { return narrow(f(wide(x), n)); }
#define UNARY(f) FOR_WIDTHS(WIDENED_1, f)
#define BINARY(f) FOR_WIDTHS(WIDENED_2, f)

UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi) UNARY(atan)
UNARY(atanh) UNARY(atanpi) UNARY(cbrt) UNARY(cos) UNARY(cosh) UNARY(cospi) UNARY(degrees)
UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1) UNARY(lgamma) UNARY(log)
UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb) UNARY(radians) UNARY(round) UNARY(rsqrt)
UNARY(sign) UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tanpi) UNARY(tgamma)
BINARY(atan2) BINARY(atan2pi) BINARY(fdim) BINARY(fmod) BINARY(hypot) BINARY(maxmag)
BINARY(minmag) BINARY(pow) BINARY(powr) BINARY(remainder)
FOR_WIDTHS(WITH_INTEGER, ldexp)
FOR_WIDTHS(WITH_INTEGER, pown)
FOR_WIDTHS(WITH_INTEGER, rootn)

// A double holds enough of a product and a sum for them to round as if exact.
#if CAPABILITY >= 53
#define FUSED(N) __builtin_elementwise_fma(x, y, z)
#define MAD fma(x, y, z)
#else
#define MAD narrow(fma(wide(x), wide(y), wide(z)))
#define FUSED(N) convert_half##N(fma(convert_double##N(x), convert_double##N(y), convert_double##N(z)))
#endif

#define INSTRUCTION_1(N, f, name) \
    BUILTIN half##N f(half##N x) { return __builtin_elementwise_##name(x); }
#define INSTRUCTION_2(N, f, name) \
    BUILTIN half##N f(half##N x, half##N y) { return __builtin_elementwise_##name(x, y); }
#define PACKED(N, ...) \
    INSTRUCTION_1(N, ceil, ceil) INSTRUCTION_1(N, fabs, abs) INSTRUCTION_1(N, floor, floor) \
    INSTRUCTION_1(N, rint, rint) INSTRUCTION_1(N, trunc, trunc) \
    INSTRUCTION_2(N, copysign, copysign) INSTRUCTION_2(N, fmax, maxnum) \
    INSTRUCTION_2(N, fmin, minnum) INSTRUCTION_2(N, max, maxnum) INSTRUCTION_2(N, min, minnum) \
    BUILTIN half##N fma(half##N x, half##N y, half##N z) { return FUSED(N); } \
    BUILTIN half##N mad(half##N x, half##N y, half##N z) { return MAD; } \
    BUILTIN half##N clamp(half##N x, half##N y, half##N z) { return fmin(fmax(x, y), z); } \
    BUILTIN half##N mix(half##N x, half##N y, half##N a) { return mad(y - x, a, x); } \
    BUILTIN half##N step(half##N edge, half##N x) { return x < edge ? (half##N)0 : (half##N)1; } \
    BUILTIN half##N smoothstep(half##N low, half##N high, half##N x) \
    { \
        return narrow(smoothstep(wide(low), wide(high), wide(x))); \
    } \
    BUILTIN int##N ilogb(half##N x) { return ilogb(wide(x)); } \
    BUILTIN half##N nan(ushort##N code) { return as_half##N((ushort##N)(code | (ushort)0x7e00)); }

FOR_WIDTHS(PACKED)

#define BESIDE_SCALARS(N, ...) \
    SCALAR_Y(N, half, fmax, half) SCALAR_Y(N, half, fmin, half) SCALAR_Y(N, half, max, half) \
    SCALAR_Y(N, half, min, half) SCALAR_Y(N, half, ldexp, int) SCALAR_YZ(N, half, clamp) \
    SCALAR_EDGES(N, half)

FOR_VECTORS(BESIDE_SCALARS)

float __nv_fsqrt_rn(float);
DEFINE_1(half, sqrt, half, __nv_fsqrt_rn(x))

HELPER half following(half x, half y)
{
    if (x != x || y != y)
        return x + y;
    if (x == y)
        return y;
    if (x == 0)
        return copysign(as_half((ushort)1), y);
    return as_half((ushort)(as_ushort(x) + ((x < y) == (x > 0) ? 1 : -1)));
}
DEFINE_2(half, nextafter, half, half, following(x, y))

// Functions with a second result

#define BELOW_ONE 0x1.ffcp-1f
#define SECOND_HALF(N, space, f, first) \
    BUILTIN half##N f(half##N x, space half##N *out) \
    { \
        float##N second, result = f(wide(x), &second); \
        *out = narrow(second); \
        return narrow(first); \
    }
#define SECOND_INTEGER(N, space, f, parameters, ...) \
    BUILTIN half##N f(LIST parameters, space int##N *out) \
    { \
        int##N second; \
        float##N result = f(__VA_ARGS__, &second); \
        *out = second; \
        return narrow(result); \
    }
#define TWO_RESULTS(N, space) \
    SECOND_HALF(N, space, fract, result > BELOW_ONE ? (float##N)BELOW_ONE : result) \
    SECOND_HALF(N, space, modf, result) SECOND_HALF(N, space, sincos, result) \
    SECOND_INTEGER(N, space, frexp, (half##N x), wide(x)) \
    SECOND_INTEGER(N, space, lgamma_r, (half##N x), wide(x)) \
    SECOND_INTEGER(N, space, remquo, (half##N x, half##N y), wide(x), wide(y))
#define IN_SPACE(space, ...) FOR_WIDTHS(TWO_RESULTS, space)

FOR_WRITABLE_SPACES(IN_SPACE)

#define GEOMETRIC(N) \
    BUILTIN half dot(half##N p, half##N q) { return dot(wide(p), wide(q)); } \
    BUILTIN half length(half##N p) { return length(wide(p)); } \
    BUILTIN half distance(half##N p, half##N q) { return distance(wide(p), wide(q)); } \
    WIDENED_1(N, normalize)

GEOMETRIC() GEOMETRIC(2) GEOMETRIC(3) GEOMETRIC(4)
WIDENED_2(3, cross)
WIDENED_2(4, cross)
