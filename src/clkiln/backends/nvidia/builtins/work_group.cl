// Work-group functions. Each warp scans its values with shuffles, and the warps exchange their
// totals through local memory.
#include "types.h"

#define WARP 32

// One 8-byte slot per warp, from scratch.ll.
local void *__work_group_scratch(void);

HELPER uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// The value held `distance` lanes below. Lanes with none below keep their own.
HELPER uint from_below(uint value, uint distance)
{
    uint members = min(group_size() - (uint)get_local_linear_id() / WARP * WARP, (uint)WARP);
    return __nvvm_shfl_sync_up_i32(UINT_MAX >> (WARP - members), value, distance, 0);
}

HELPER ulong from_below(ulong value, uint distance)
{
    return upsample(from_below((uint)(value >> 32), distance), from_below((uint)value, distance));
}

#define COMBINE_add(x, y) ((x) + (y))
#define COMBINE_min min
#define COMBINE_max max

#define COLLECTIVE(T, U, op, identity) \
    HELPER T warp_scan_##op(T x) \
    { \
        _Pragma("unroll") for (uint distance = 1; distance < WARP; distance *= 2) { \
            T below = as_##T(from_below(as_##U(x), distance)); \
            if (get_local_linear_id() % WARP >= distance) \
                x = COMBINE_##op(below, x); \
        } \
        return x; \
    } \
    /* Combines the totals of the first `count` warps. */ \
    HELPER T warp_totals_##op(T scanned, uint count) \
    { \
        local T *totals = __work_group_scratch(); \
        uint id = get_local_linear_id(); \
        if (id % WARP == WARP - 1 || id == group_size() - 1) \
            totals[id / WARP] = scanned; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        T total = identity; \
        for (uint warp = 0; warp < count; warp++) \
            total = COMBINE_##op(total, totals[warp]); \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return total; \
    } \
    BUILTIN T work_group_reduce_##op(T x) \
    { \
        return warp_totals_##op(warp_scan_##op(x), (group_size() + WARP - 1) / WARP); \
    } \
    BUILTIN T work_group_scan_inclusive_##op(T x) \
    { \
        T scanned = warp_scan_##op(x); \
        return COMBINE_##op(warp_totals_##op(scanned, get_local_linear_id() / WARP), scanned); \
    } \
    BUILTIN T work_group_scan_exclusive_##op(T x) \
    { \
        T scanned = warp_scan_##op(x); \
        T before = warp_totals_##op(scanned, get_local_linear_id() / WARP); \
        T below = as_##T(from_below(as_##U(scanned), 1)); \
        return get_local_linear_id() % WARP ? COMBINE_##op(before, below) : before; \
    }

#define WORK_GROUP(T, U) \
    COLLECTIVE(T, U, add, 0) COLLECTIVE(T, U, min, MOST(T)) COLLECTIVE(T, U, max, LEAST(T)) \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y, size_t z) \
    { \
        local T *slot = __work_group_scratch(); \
        if (get_local_id(0) == x && get_local_id(1) == y && get_local_id(2) == z) \
            *slot = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        value = *slot; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return value; \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x, size_t y) \
    { \
        return work_group_broadcast(value, x, y, 0); \
    } \
    BUILTIN T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, 0); }

WORK_GROUP(int, uint)
WORK_GROUP(uint, uint)
WORK_GROUP(float, uint)
WORK_GROUP(long, ulong)
WORK_GROUP(ulong, ulong)
WORK_GROUP(double, ulong)

BUILTIN int work_group_all(int predicate) { return __nvvm_bar0_and(predicate != 0); }
BUILTIN int work_group_any(int predicate) { return __nvvm_bar0_or(predicate != 0); }
