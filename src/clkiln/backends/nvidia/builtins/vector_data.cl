// Vector loads and stores, with the half forms. Each element is moved by itself, and LLVM joins
// the accesses where it knows the alignment. Like the driver's, even the vloada_ and vstorea_ forms
// assume no more than that of one half.
#include "machine.h"

#define READ(i, ...) p[i]
#define WRITE(i, ...) p[i] = x[i]
#define LOAD(N, space, T) \
    BUILTIN T##N vload##N(size_t offset, const space T *p) \
    { \
        p += offset * N; \
        return (T##N)(LANES_##N(READ)); \
    }
#define STORE(N, space, T) \
    BUILTIN void vstore##N(T##N x, size_t offset, space T *p) \
    { \
        p += offset * N; \
        LANES_##N(WRITE); \
    }
#define LOADS(space, T) FOR_VECTORS(LOAD, space, T)
#define STORES(space, T) FOR_VECTORS(STORE, space, T)
#define ACCESSES(T, ...) FOR_READABLE_SPACES(LOADS, T) FOR_WRITABLE_SPACES(STORES, T)

FOR_TYPES(ACCESSES)

// A half is moved as its bits. An aligned 3-vector takes the room of four.
#define ROOM(N) (N == 3 ? 4 : N)

#define LOAD_HALVES(N, space) \
    BUILTIN float##N vload_half##N(size_t offset, const space half *p) \
    { \
        ushort##N x = vload##N(offset, (const space ushort *)p); \
        return (float##N)(LANES_##N(CALL_1, __half_to_float)); \
    } \
    BUILTIN float##N vloada_half##N(size_t offset, const space half *p) \
    { \
        return vload_half##N(0, p + offset * ROOM(N)); \
    }
#define HALF_LOADS(space, ...) \
    BUILTIN float vload_half(size_t offset, const space half *p) \
    { \
        return __half_to_float(((const space ushort *)p)[offset]); \
    } \
    FOR_VECTORS(LOAD_HALVES, space)

FOR_READABLE_SPACES(HALF_LOADS)

#define STORE_HALVES(N, space, T, suffix, to_half) \
    BUILTIN void vstore_half##N##suffix(T##N x, size_t offset, space half *p) \
    { \
        vstore##N((ushort##N)(LANES_##N(CALL_1, to_half)), offset, (space ushort *)p); \
    } \
    BUILTIN void vstorea_half##N##suffix(T##N x, size_t offset, space half *p) \
    { \
        vstore_half##N##suffix(x, 0, p + offset * ROOM(N)); \
    }
#define STORE_HALF(space, T, suffix, to_half) \
    BUILTIN void vstore_half##suffix(T x, size_t offset, space half *p) \
    { \
        ((space ushort *)p)[offset] = to_half(x); \
    } \
    FOR_VECTORS(STORE_HALVES, space, T, suffix, to_half)
#define STORE_ROUNDED(rounding, mode, space, T) \
    STORE_HALF(space, T, rounding, __##T##_to_half##rounding)
#define STORE_FROM(T, space) \
    STORE_HALF(space, T, , __##T##_to_half_rte) FOR_ROUNDINGS(STORE_ROUNDED, space, T)
#define HALF_STORES(space, ...) FOR_FLOATS(STORE_FROM, space)

FOR_WRITABLE_SPACES(HALF_STORES)
