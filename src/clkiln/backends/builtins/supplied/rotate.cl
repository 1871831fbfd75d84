// cl_khr_subgroup_rotate, by sub_group_shuffle.
#include "types.h"

// AMD's largest sub-group is as small as the work-group, and so need not be a power of two.
HELPER uint rotated(uint lane, int delta, uint size)
{
    if (size & (size - 1))
        return (lane + size + delta % (int)size) % size;
    return (lane + delta) & (size - 1);
}

#define ROTATE(T, ...) \
    BUILTIN T sub_group_rotate(T x, int delta) \
    { \
        uint lane = get_sub_group_local_id(); \
        return sub_group_shuffle(x, rotated(lane, delta, get_max_sub_group_size())); \
    } \
    BUILTIN T sub_group_clustered_rotate(T x, int delta, uint size) \
    { \
        uint lane = get_sub_group_local_id(); \
        return sub_group_shuffle(x, (lane & -size) | ((lane + delta) & (size - 1))); \
    }

FOR_TYPES(ROTATE)
ROTATE(half)
