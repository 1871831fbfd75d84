// The atomic functions of OpenCL C 2.0 and 3.0: a relaxed access with fences around it.
#include "atomic.h"

#define ALL_MEMORY (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

HELPER void fence_before(memory_order order, memory_scope scope)
{
    if (order != memory_order_acquire)
        atomic_work_item_fence(ALL_MEMORY, order, scope);
}

HELPER void fence_after(memory_order order, memory_scope scope)
{
    if (order != memory_order_release)
        atomic_work_item_fence(ALL_MEMORY, order, scope);
}

// The value of type T is accessed as the integer I.
#define UPDATE(space, T, I, V, f, operation) \
    BUILTIN T f##_explicit(volatile space atomic_##T *p, V value, memory_order order, \
                           memory_scope scope) \
    { \
        fence_before(order, scope); \
        I bits = ATOMICALLY(I, operation, (volatile space I *)p, __builtin_astype(value, I)); \
        fence_after(order, scope); \
        return __builtin_astype(bits, T); \
    } \
    SHORT_FORMS(T, f, (volatile space atomic_##T *p, V value), (p, value))

#define COMPARE_EXCHANGE(space, expected_space, T, U, f) \
    BUILTIN bool f##_explicit(volatile space atomic_##T *p, expected_space T *expected, T desired, \
                              memory_order success, memory_order failure, memory_scope scope) \
    { \
        U wanted = as_##U(*expected); \
        fence_before(success, scope); \
        U old = compare_and_swap((volatile space U *)p, wanted, as_##U(desired)); \
        fence_after(old == wanted ? success : failure, scope); \
        if (old != wanted) \
            *expected = as_##T(old); \
        return old == wanted; \
    } \
    BUILTIN bool f##_explicit(volatile space atomic_##T *p, expected_space T *expected, T desired, \
                              memory_order success, memory_order failure) \
    { \
        return f##_explicit(p, expected, desired, success, failure, memory_scope_device); \
    } \
    BUILTIN bool f(volatile space atomic_##T *p, expected_space T *expected, T desired) \
    { \
        return f##_explicit(p, expected, desired, memory_order_seq_cst, memory_order_seq_cst); \
    }
#define COMPARE_EXCHANGES(space, T, U, f) \
    COMPARE_EXCHANGE(space, global, T, U, f) COMPARE_EXCHANGE(space, local, T, U, f) \
    COMPARE_EXCHANGE(space, generic, T, U, f)

#define ANY_TYPE(space, T, U) \
    BUILTIN void atomic_init(volatile space atomic_##T *p, T value) \
    { \
        *(volatile space T *)p = value; \
    } \
    BUILTIN T atomic_load_explicit(volatile space atomic_##T *p, memory_order order, \
                                   memory_scope scope) \
    { \
        fence_before(order, scope); \
        T value = *(volatile space T *)p; \
        fence_after(order, scope); \
        return value; \
    } \
    BUILTIN void atomic_store_explicit(volatile space atomic_##T *p, T value, memory_order order, \
                                       memory_scope scope) \
    { \
        fence_before(order, scope); \
        *(volatile space T *)p = value; \
        fence_after(order, scope); \
    } \
    SHORT_FORMS(T, atomic_load, (volatile space atomic_##T *p), (p)) \
    SHORT_FORMS(void, atomic_store, (volatile space atomic_##T *p, T value), (p, value)) \
    UPDATE(space, T, U, T, atomic_exchange, exchange_n) \
    COMPARE_EXCHANGES(space, T, U, atomic_compare_exchange_strong) \
    COMPARE_EXCHANGES(space, T, U, atomic_compare_exchange_weak)

#define ARITHMETIC(space, T, V) \
    UPDATE(space, T, T, V, atomic_fetch_add, fetch_add) \
    UPDATE(space, T, T, V, atomic_fetch_sub, fetch_sub) \
    UPDATE(space, T, T, V, atomic_fetch_and, fetch_and) \
    UPDATE(space, T, T, V, atomic_fetch_or, fetch_or) \
    UPDATE(space, T, T, V, atomic_fetch_xor, fetch_xor) \
    UPDATE(space, T, T, V, atomic_fetch_min, fetch_min) \
    UPDATE(space, T, T, V, atomic_fetch_max, fetch_max)
#define INTEGER(space, T, U) ANY_TYPE(space, T, U) ARITHMETIC(space, T, T)

// An atomic_flag is an atomic_int.
#define FLAG(space) \
    BUILTIN bool atomic_flag_test_and_set_explicit(volatile space atomic_flag *p, \
                                                   memory_order order, memory_scope scope) \
    { \
        return atomic_exchange_explicit(p, 1, order, scope); \
    } \
    BUILTIN void atomic_flag_clear_explicit(volatile space atomic_flag *p, memory_order order, \
                                            memory_scope scope) \
    { \
        atomic_store_explicit(p, 0, order, scope); \
    } \
    SHORT_FORMS(bool, atomic_flag_test_and_set, (volatile space atomic_flag *p), (p)) \
    SHORT_FORMS(void, atomic_flag_clear, (volatile space atomic_flag *p), (p))

// The mixed forms are for atomic_uintptr_t and atomic_intptr_t.
#define ATOMICS(space, ...) \
    INTEGER(space, int, uint) INTEGER(space, uint, uint) \
    INTEGER(space, long, ulong) INTEGER(space, ulong, ulong) \
    ARITHMETIC(space, ulong, long) ARITHMETIC(space, long, ulong) \
    ANY_TYPE(space, float, uint) ANY_TYPE(space, double, ulong) FLAG(space)

FOR_WRITABLE_SPACES(ATOMICS)
