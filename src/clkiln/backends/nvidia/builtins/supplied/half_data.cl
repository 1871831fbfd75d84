// cl_khr_fp16: conversions, loads and stores, and what the shared chapters have for every type.
#include "half.h"

#define FOR_MODES(M, ...) \
    M(_rte, __VA_ARGS__) M(_rtz, __VA_ARGS__) M(_rtp, __VA_ARGS__) M(_rtn, __VA_ARGS__)

// Every half is a float.
#define FROM_HALF(mode, N, To, sat) \
    BUILTIN To##N convert_##To##N##sat##mode(half##N x) { return convert_##To##N##sat##mode(wide(x)); }
#define FROM_HALVES(N, To, sat) FROM_HALF(, N, To, sat) FOR_MODES(FROM_HALF, N, To, sat)
#define TO_INTEGER(To, ...) FOR_WIDTHS(FROM_HALVES, To, ) FOR_WIDTHS(FROM_HALVES, To, _sat)
#define TO_FLOAT(To, ...) FOR_WIDTHS(FROM_HALVES, To, )

FOR_INTEGERS(TO_INTEGER)
FOR_FLOATS(TO_FLOAT)

// An integer that a float must round is beyond every half.
#define ROUNDED_LANE(i, mode) convert_half##mode(x[i])
#define ROUNDED_VECTOR(N, From, mode) \
    BUILTIN half##N convert_half##N##mode(From##N x) { return (half##N)(LANES_##N(ROUNDED_LANE, mode)); }
#define TO_HALF(mode, From, Via) \
    BUILTIN half convert_half##mode(From x) \
    { \
        half rounded; \
        vstore_half##mode((Via)x, 0, &rounded); \
        return rounded; \
    } \
    FOR_VECTORS(ROUNDED_VECTOR, From, mode)
#define NEAREST(N, From) \
    BUILTIN half##N convert_half##N(From##N x) { return __builtin_convertvector(x, half##N); }
#define TO_HALVES(From, Via) \
    BUILTIN half convert_half(From x) { return x; } \
    FOR_VECTORS(NEAREST, From) FOR_MODES(TO_HALF, From, Via)

FOR_INTEGERS(TO_HALVES, float)
TO_HALVES(half, float) TO_HALVES(float, float) TO_HALVES(double, double)

#define LOAD(N, space) \
    BUILTIN half##N vload##N(size_t offset, const space half *p) \
    { \
        return as_half##N(vload##N(offset, (const space ushort *)p)); \
    }
#define STORE(N, space) \
    BUILTIN void vstore##N(half##N x, size_t offset, space half *p) \
    { \
        vstore##N(as_ushort##N(x), offset, (space ushort *)p); \
    }
#define LOADS(space, ...) FOR_VECTORS(LOAD, space)
#define STORES(space, ...) FOR_VECTORS(STORE, space)

FOR_READABLE_SPACES(LOADS)
FOR_WRITABLE_SPACES(STORES)

#undef FOR_FLOATS
#undef FOR_TYPES
#define FOR_FLOATS(M, ...) M(half, __VA_ARGS__)
#define FOR_TYPES FOR_FLOATS
#include "relational.cl"
#include "shuffle.cl"
