#include "common.h"

// First on a value of the work-item's own, for the old value; then all on one, for atomicity.
#define ALONE(call) *p = x; PUT(call) PUT(*p)
#define TOGETHER(call) SYNC *p = x; SYNC { p -= LOCAL_ID; call; p += LOCAL_ID; } SYNC PUT(*p)
#define SETUP(space, T) \
    BEGIN \
    local T local_values[1024]; \
    global T *global_values = (global T *)scratch + GROUP_ID * GROUP_SIZE; \
    volatile space T *p = space##_values + LOCAL_ID; \
    T x = in[ID], y = in[ID + 1];

#define FAMILY(space, f, T) \
    TEST(f##_##space##_##T) \
    { \
        SETUP(space, T) \
        ALONE(f##_add(p, y)) ALONE(f##_sub(p, y)) ALONE(f##_xchg(p, y)) ALONE(f##_inc(p)) \
        ALONE(f##_dec(p)) ALONE(f##_min(p, y)) ALONE(f##_max(p, y)) ALONE(f##_and(p, y)) \
        ALONE(f##_or(p, y)) ALONE(f##_xor(p, y)) ALONE(f##_cmpxchg(p, (T)(x ^ (y & 1)), y)) \
        TOGETHER(f##_add(p, y)) TOGETHER(f##_sub(p, y)) TOGETHER(f##_inc(p)) TOGETHER(f##_dec(p)) \
        TOGETHER(f##_min(p, y)) TOGETHER(f##_max(p, y)) TOGETHER(f##_xor(p, y)) \
        TOGETHER(T old; do old = *p; while (f##_cmpxchg(p, old, (T)(old * (y | 1))) != old)) \
    }

#define A(T) (volatile atomic_##T *)p
#define C11(space, T) \
    TEST(c11_##space##_##T) \
    { \
        SETUP(space, T) \
        T expected = x ^ (y & 1); \
        ALONE(atomic_fetch_add(A(T), y)) ALONE(atomic_fetch_sub(A(T), y)) \
        ALONE(atomic_fetch_min_explicit(A(T), y, memory_order_relaxed)) \
        ALONE(atomic_fetch_max_explicit(A(T), y, memory_order_acq_rel, memory_scope_work_group)) \
        ALONE(atomic_fetch_and(A(T), y)) ALONE(atomic_fetch_or(A(T), y)) \
        ALONE(atomic_fetch_xor(A(T), y)) ALONE(atomic_exchange(A(T), y)) \
        ALONE((atomic_store(A(T), y), atomic_load(A(T)))) ALONE((atomic_init(A(T), y), 0)) \
        ALONE(atomic_compare_exchange_strong(A(T), &expected, y)) PUT(expected) \
        TOGETHER(atomic_fetch_add(A(T), y)) \
        TOGETHER(while (!atomic_compare_exchange_weak(A(T), &expected, (T)(expected * (y | 1))))) \
    }

#ifdef REFERENCE  // the driver declares the float form, but does not define it
#define EXCHANGE_FLOAT atomic_compare_exchange_strong(A(int), (int *)&expected, as_int(y))
#else
#define EXCHANGE_FLOAT atomic_compare_exchange_strong(A(float), &expected, y)
#endif
#define OTHERS(space) \
    TEST(float_##space) \
    { \
        SETUP(space, float) \
        float expected = in[ID] & 1 ? x : y; \
        x /= 4, y /= 4, expected /= 4; \
        ALONE(atomic_xchg(p, y)) ALONE(atomic_exchange(A(float), y)) \
        ALONE(EXCHANGE_FLOAT) PUT(expected) \
    } \
    TEST(flag_##space) \
    { \
        SETUP(space, int) \
        x &= 1; \
        ALONE(atomic_flag_test_and_set(A(flag))) ALONE((atomic_flag_clear(A(flag)), 0)) \
    }

#define ALL(space) \
    FAMILY(space, atomic, int) FAMILY(space, atomic, uint) FAMILY(space, atom, int) \
    FAMILY(space, atom, uint) FAMILY(space, atom, long) FAMILY(space, atom, ulong) \
    C11(space, int) C11(space, uint) C11(space, long) C11(space, ulong) OTHERS(space)

ALL(global)
ALL(local)
