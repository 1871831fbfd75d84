// The device-wide atomic instructions, on which both families of atomic functions stand.
#pragma once

#include "types.h"

// The hardware does not order other accesses around a relaxed atomic, but the driver's compiler
// does, and locks written for it depend on that.
#define COMPILER_BARRIER __asm volatile("" ::: "memory")
#define ATOMICALLY(T, operation, p, value) \
    ({ \
        COMPILER_BARRIER; \
        T old = __atomic_##operation(p, value, __ATOMIC_RELAXED); \
        COMPILER_BARRIER; \
        old; \
    })

// LLVM's own compare-and-swap has system scope, which is slower.
#define PTX_SPACE_global ".global"
#define PTX_SPACE_local ".shared"
#define PTX_SPACE_generic ""
#define COMPARE_AND_SWAP(space, T, bits, operand) \
    HELPER T compare_and_swap(volatile space T *p, T expected, T desired) \
    { \
        T old; \
        __asm volatile("atom" PTX_SPACE_##space ".cas.b" #bits " %0, [%1], %2, %3;" \
                       : "=" #operand(old) : "l"(p), #operand(expected), #operand(desired) \
                       : "memory"); \
        return old; \
    }

FOR_WRITABLE_SPACES(COMPARE_AND_SWAP, uint, 32, r)
FOR_WRITABLE_SPACES(COMPARE_AND_SWAP, ulong, 64, l)
