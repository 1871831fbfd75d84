// What the chapters of cl_ext_float_atomics share: a relaxed access with fences around it.
#pragma once

#include "types.h"

#define ALL_MEMORY (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define FENCE_UNLESS(needless) \
    if (order != memory_order_relaxed && order != needless) \
        atomic_work_item_fence(ALL_MEMORY, order, scope);
#define BEFORE FENCE_UNLESS(memory_order_acquire)
#define AFTER FENCE_UNLESS(memory_order_release)

#define UPDATE(space, T, f, access) \
    BUILTIN T f##_explicit(volatile space atomic_##T *p, T value, memory_order order, \
                           memory_scope scope) \
    { \
        BEFORE T old = access; AFTER \
        return old; \
    } \
    SHORT_FORMS(T, f, (volatile space atomic_##T *p, T value), (p, value))
