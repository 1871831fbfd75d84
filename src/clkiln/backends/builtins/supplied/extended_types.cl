// cl_khr_subgroup_extended_types, by the functions of cl_khr_subgroups.
#include "types.h"

#define WIDENED(T, Wide, name) \
    BUILTIN T sub_group_##name(T x) { return sub_group_##name((Wide)x); }
// The first lane gets the wide type's identity, which saturates to the narrow one's.
#define SATURATED(T, Wide, name) \
    BUILTIN T sub_group_##name(T x) { return convert_##T##_sat(sub_group_##name((Wide)x)); }
#define NARROW(T, Wide) \
    BUILTIN T sub_group_broadcast(T x, uint lane) { return sub_group_broadcast((Wide)x, lane); } \
    WIDENED(T, Wide, reduce_add) WIDENED(T, Wide, reduce_min) WIDENED(T, Wide, reduce_max) \
    WIDENED(T, Wide, scan_inclusive_add) WIDENED(T, Wide, scan_exclusive_add) \
    WIDENED(T, Wide, scan_inclusive_min) SATURATED(T, Wide, scan_exclusive_min) \
    WIDENED(T, Wide, scan_inclusive_max) SATURATED(T, Wide, scan_exclusive_max)

NARROW(char, int) NARROW(uchar, uint) NARROW(short, int) NARROW(ushort, uint)

#define BROADCAST_LANE(i, ...) sub_group_broadcast(x[i], lane)
#define BROADCAST(N, T) \
    BUILTIN T##N sub_group_broadcast(T##N x, uint lane) { return (T##N)(LANES_##N(BROADCAST_LANE)); }
#define BROADCASTS(T, ...) FOR_VECTORS(BROADCAST, T)

FOR_TYPES(BROADCASTS)
BROADCASTS(half)
