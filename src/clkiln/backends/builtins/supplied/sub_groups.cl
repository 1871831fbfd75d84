// cl_khr_subgroups, for hardware that fills its sub-groups in the order of the linear local id.
// Every work-item of a sub-group reaches these, so each waits for all the others.
#include "collective.h"

HELPER uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// The same in all of a work-group, so that the branch costs least.
HELPER bool all_are_whole(void) { return group_size() % LANES == 0; }
HELPER Mask members(void) { return first_lanes(get_sub_group_size()); }

BUILTIN uint get_max_sub_group_size(void) { return LANES; }
BUILTIN uint get_num_sub_groups(void) { return (group_size() + LANES - 1) / LANES; }
BUILTIN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }
BUILTIN uint get_sub_group_id(void) { return (uint)get_local_linear_id() / LANES; }
BUILTIN uint get_sub_group_local_id(void) { return own_lane(); }

BUILTIN uint get_sub_group_size(void)
{
    return all_are_whole() ? LANES : min(group_size() - get_sub_group_id() * LANES, (uint)LANES);
}

// A mask that is not a constant costs an instruction to wait for its lanes.
#define OVER_MEMBERS(f, ...) (all_are_whole() ? f(ALL_LANES, __VA_ARGS__) : f(members(), __VA_ARGS__))

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { wait_for(members()); }

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    if (scope != memory_scope_sub_group)
        atomic_work_item_fence(flags, memory_order_acq_rel, scope);
    sub_group_barrier(flags);
}

BUILTIN int sub_group_any(int truth) { return OVER_MEMBERS(vote, truth) != 0; }
BUILTIN int sub_group_all(int truth) { return !sub_group_any(!truth); }

#define OPERATION(T, op, ...) \
    BUILTIN T sub_group_reduce_##op(T x) \
    { \
        return reduce_clusters_##op(all_are_whole(), members(), x, LANES); \
    } \
    BUILTIN T sub_group_scan_inclusive_##op(T x) \
    { \
        return scan_inclusive_##op(all_are_whole(), members(), x); \
    } \
    BUILTIN T sub_group_scan_exclusive_##op(T x) \
    { \
        return scan_exclusive_##op(all_are_whole(), members(), x); \
    }
#define FUNCTIONS(T, ...) \
    FOR_BASIC_OPERATIONS(T, OPERATION) \
    BUILTIN T sub_group_broadcast(T x, uint lane) { return OVER_MEMBERS(from_same_lane, x, lane); }

FUNCTIONS(int) FUNCTIONS(uint) FUNCTIONS(long) FUNCTIONS(ulong)
FOR_ALL_FLOATS(FUNCTIONS)
