// Barriers, fences and the address space functions.
#include "types.h"

// bar.sync also orders the group's accesses to every kind of memory.
BUILTIN void barrier(cl_mem_fence_flags flags) { __nvvm_bar_sync(0); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope)
{
    if (order == memory_order_relaxed)
        return;
    if (flags == CLK_LOCAL_MEM_FENCE || scope == memory_scope_work_item
        || scope == memory_scope_work_group || scope == __OPENCL_MEMORY_SCOPE_SUB_GROUP)
        __nvvm_membar_cta();
    else if (scope == memory_scope_device)
        __nvvm_membar_gl();
    else
        __nvvm_membar_sys();
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    if (scope != memory_scope_work_group)
        atomic_work_item_fence(flags, memory_order_acq_rel, scope);
    barrier(flags);
}

// The scopes are the driver's: programs rely on its one-sided fences reaching the whole device.
BUILTIN void mem_fence(cl_mem_fence_flags flags) { __nvvm_membar_cta(); }

BUILTIN void read_mem_fence(cl_mem_fence_flags flags)
{
    atomic_work_item_fence(flags, memory_order_acquire, memory_scope_device);
}

BUILTIN void write_mem_fence(cl_mem_fence_flags flags)
{
    atomic_work_item_fence(flags, memory_order_release, memory_scope_device);
}

// Clang turns to_global(p) into a call of __to_global, and likewise the others.
#define TO_SPACE(space, window) \
    __attribute__((const)) bool in_##space(const void *) __asm("llvm.nvvm.isspacep." #window); \
    __attribute__((always_inline)) space void *__to_##space(void *p) \
    { \
        return p && in_##space(p) ? (space void *)p : (space void *)0; \
    }

TO_SPACE(global, global)
TO_SPACE(local, shared)
TO_SPACE(private, local)

BUILTIN cl_mem_fence_flags get_fence(const void *p)
{
    return in_local(p) ? CLK_LOCAL_MEM_FENCE : in_global(p) ? CLK_GLOBAL_MEM_FENCE : 0;
}

BUILTIN cl_mem_fence_flags get_fence(void *p) { return get_fence((const void *)p); }
