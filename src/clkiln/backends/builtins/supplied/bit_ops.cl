// cl_khr_extended_bit_ops. LLVM finds each vendor's instructions in these shifts.
#include "types.h"

// A shift counts modulo the width, so a field of no bits stands apart.
#define SCALAR(T, S, U) \
    BUILTIN U bitfield_extract_unsigned(T x, uint offset, uint count) \
    { \
        U at_top = (U)x << (BITS(T) - offset - count); \
        return count ? at_top >> (BITS(T) - count) : 0; \
    } \
    BUILTIN S bitfield_extract_signed(T x, uint offset, uint count) \
    { \
        S at_top = (U)x << (BITS(T) - offset - count); \
        return count ? at_top >> (BITS(T) - count) : 0; \
    } \
    BUILTIN T bitfield_insert(T x, T y, uint offset, uint count) \
    { \
        U field = count ? MOST(U) >> (BITS(T) - count) << offset : 0; \
        return (x & ~field) | ((U)y << offset & field); \
    } \
    BUILTIN T bit_reverse(T x) { return reversed((U)x); }

HELPER uchar reversed(uchar x) { return __builtin_bitreverse32(x) >> 24; }
HELPER ushort reversed(ushort x) { return __builtin_bitreverse32(x) >> 16; }
HELPER uint reversed(uint x) { return __builtin_bitreverse32(x); }
HELPER ulong reversed(ulong x) { return __builtin_bitreverse64(x); }

#define EXTRACT_LANE(i, f) f(x[i], offset, count)
#define INSERT_LANE(i, ...) bitfield_insert(x[i], y[i], offset, count)
#define EXTRACT(N, R, T, f) \
    BUILTIN R##N f(T##N x, uint offset, uint count) { return (R##N)(LANES_##N(EXTRACT_LANE, f)); }
#define VECTOR(N, T, S, U) \
    EXTRACT(N, U, T, bitfield_extract_unsigned) EXTRACT(N, S, T, bitfield_extract_signed) \
    MAP_1(N, T, bit_reverse, T) \
    BUILTIN T##N bitfield_insert(T##N x, T##N y, uint offset, uint count) \
    { \
        return (T##N)(LANES_##N(INSERT_LANE)); \
    }
#define WITH_TRAITS(T, S, U) SCALAR(T, S, U) FOR_VECTORS(VECTOR, T, S, U)
#define BIT_OPERATIONS(T, ...) WITH_TRAITS(T, SIGNED(T), UNSIGNED(T))

FOR_INTEGERS(BIT_OPERATIONS)
