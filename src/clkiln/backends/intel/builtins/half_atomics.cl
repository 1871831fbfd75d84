// The atomic addition of halves, which Intel's compiler lacks, on the word that holds one.
#include "float_atomics.h"

#define ADDITION(space, ...) \
    HELPER half add_in_word(volatile space atomic_half *p, half value, memory_scope scope) \
    { \
        uint place = (size_t)p & 2, shift = 8 * place; \
        volatile space atomic_uint *word = (volatile space void *)((space char *)p - place); \
        uint seen = atomic_load_explicit(word, memory_order_relaxed, scope), wanted; \
        half old; \
        do { \
            old = as_half((ushort)(seen >> shift)); \
            wanted = (seen & ~(0xffffu << shift)) | (uint)as_ushort((half)(old + value)) << shift; \
        } while (!atomic_compare_exchange_strong_explicit( \
            word, &seen, wanted, memory_order_relaxed, memory_order_relaxed, scope)); \
        return old; \
    } \
    UPDATE(space, half, atomic_fetch_add, add_in_word(p, value, scope)) \
    UPDATE(space, half, atomic_fetch_sub, add_in_word(p, -value, scope))

#if __OPENCL_C_VERSION__ >= 200
FOR_WRITABLE_SPACES(ADDITION)
#endif
