// Copies between global and local memory. The work-items share the copy out and make it at once,
// so waiting for it is a barrier and an event holds nothing.
#include "types.h"

#define COPY(T, to_space, from_space, to_stride, from_stride) \
    BUILTIN event_t async_work_group_strided_copy(to_space T *to, const from_space T *from, \
                                                  size_t count, size_t stride, event_t event) \
    { \
        uint workers = get_local_size(0) * get_local_size(1) * get_local_size(2); \
        /* One side is local memory, so the count fits 32 bits. */ \
        for (uint i = get_local_linear_id(); i < (uint)count; i += workers) \
            to[i * to_stride] = from[i * from_stride]; \
        return event; \
    } \
    BUILTIN event_t async_work_group_copy(to_space T *to, const from_space T *from, size_t count, \
                                          event_t event) \
    { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }

// The specification copies 3-vectors as 4-vectors.
#define COPY_AS_4(T, to_space, from_space) \
    BUILTIN event_t async_work_group_strided_copy(to_space T##3 *to, const from_space T##3 *from, \
                                                  size_t count, size_t stride, event_t event) \
    { \
        return async_work_group_strided_copy((to_space T##4 *)to, (const from_space T##4 *)from, \
                                             count, stride, event); \
    } \
    BUILTIN event_t async_work_group_copy(to_space T##3 *to, const from_space T##3 *from, \
                                          size_t count, event_t event) \
    { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }

#define COPIES(T) COPY(T, local, global, 1, stride) COPY(T, global, local, stride, 1)
#define PREFETCH(N, T) BUILTIN void prefetch(const global T##N *p, size_t count) {}
#define ASYNC(T, ...) \
    COPIES(T) COPIES(T##2) COPIES(T##4) COPIES(T##8) COPIES(T##16) \
    COPY_AS_4(T, local, global) COPY_AS_4(T, global, local) \
    FOR_WIDTHS(PREFETCH, T)

FOR_TYPES(ASYNC)

BUILTIN void wait_group_events(int count, event_t *events)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
