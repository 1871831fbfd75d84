// cl_ext_float_atomics. LLVM takes the GPU's instruction where it has one, and else a loop.
#include "float_atomics.h"

#define RELAXED(f, ...) __opencl_##f(__VA_ARGS__, memory_order_relaxed, scope)
#define ARITHMETIC(space, T) \
    UPDATE(space, T, atomic_fetch_add, RELAXED(atomic_fetch_add, p, value)) \
    UPDATE(space, T, atomic_fetch_sub, RELAXED(atomic_fetch_add, p, -value)) \
    UPDATE(space, T, atomic_fetch_min, RELAXED(atomic_fetch_min, p, value)) \
    UPDATE(space, T, atomic_fetch_max, RELAXED(atomic_fetch_max, p, value))

#define ATOMICS(space, ...) \
    ARITHMETIC(space, half) ARITHMETIC(space, float) ARITHMETIC(space, double) \
    UPDATE(space, half, atomic_exchange, RELAXED(atomic_exchange, p, value)) \
    BUILTIN half atomic_load_explicit(volatile space atomic_half *p, memory_order order, \
                                      memory_scope scope) \
    { \
        BEFORE half value = RELAXED(atomic_load, p); AFTER \
        return value; \
    } \
    BUILTIN void atomic_store_explicit(volatile space atomic_half *p, half value, \
                                       memory_order order, memory_scope scope) \
    { \
        BEFORE RELAXED(atomic_store, p, value); AFTER \
    } \
    SHORT_FORMS(half, atomic_load, (volatile space atomic_half *p), (p)) \
    SHORT_FORMS(void, atomic_store, (volatile space atomic_half *p, half value), (p, value))

FOR_WRITABLE_SPACES(ATOMICS)
