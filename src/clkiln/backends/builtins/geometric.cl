// Geometric functions.
#include "types.h"
#include "options.h"

// A sum of squares outside (TINY, INFINITY) has lost its digits. Scaling the vector by GROW or by
// SHRINK, powers of two, brings them back.
#define TINY_float 0x1p-100f
#define GROW_float 0x1p100f
#define SHRINK_float 0x1p-66f
#define TINY_double 0x1p-960
#define GROW_double 0x1p600
#define SHRINK_double 0x1p-514

#define VECTOR(N, T, unscaled) \
    BUILTIN T length(T##N p) \
    { \
        T squares = dot(p, p); \
        if (unscaled || __builtin_expect(squares > TINY_##T && squares < INFINITY, true)) \
            return sqrt(squares); \
        p *= squares < 1 ? GROW_##T : SHRINK_##T; \
        return sqrt(dot(p, p)) * (squares < 1 ? 1 / GROW_##T : 1 / SHRINK_##T); \
    } \
    BUILTIN T##N normalize(T##N p) \
    { \
        T squares = dot(p, p); \
        if (!unscaled && __builtin_expect(squares <= TINY_##T || squares == INFINITY, false)) { \
            if (any(isinf(p))) \
                p = copysign(isinf(p) ? (T##N)1 : (T##N)0, p); \
            else \
                p *= squares < 1 ? GROW_##T : SHRINK_##T; \
            squares = dot(p, p); \
        } \
        return p * (squares == 0 ? 1 : rsqrt(squares)); \
    } \
    BUILTIN T distance(T##N p, T##N q) { return length(p - q); }

#define GEOMETRIC(T, unscaled) \
    BUILTIN T dot(T p, T q) { return p * q; } \
    BUILTIN T dot(T##2 p, T##2 q) { return fma(p.x, q.x, p.y * q.y); } \
    BUILTIN T dot(T##3 p, T##3 q) { return fma(p.z, q.z, dot(p.xy, q.xy)); } \
    BUILTIN T dot(T##4 p, T##4 q) { return fma(p.w, q.w, dot(p.xyz, q.xyz)); } \
    BUILTIN T##3 cross(T##3 p, T##3 q) { return fma(p.yzx, q.zxy, -(p.zxy * q.yzx)); } \
    BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); } \
    BUILTIN T length(T p) { return fabs(p); } \
    BUILTIN T distance(T p, T q) { return fabs(p - q); } \
    BUILTIN T normalize(T p) { return p != p ? p : sign(p); } \
    VECTOR(2, T, unscaled) VECTOR(3, T, unscaled) VECTOR(4, T, unscaled)

GEOMETRIC(float, RELAXED)
GEOMETRIC(double, false)

#define FAST(V) \
    BUILTIN float fast_length(V p) { return half_sqrt(dot(p, p)); } \
    BUILTIN float fast_distance(V p, V q) { return fast_length(p - q); } \
    BUILTIN V fast_normalize(V p) \
    { \
        float squares = dot(p, p); \
        return p * (squares == 0 ? 1 : half_rsqrt(squares)); \
    }

FAST(float) FAST(float2) FAST(float3) FAST(float4)
