#include "common.h"

// The reference is a plain loop, which also holds for groups that end in a part of a warp.
#define VALUE(T, id) ((T)(in[GROUP_ID * GROUP_SIZE + (id)] >> (64 - BITS_##T)))
#define BITS_int 20
#define BITS_uint 20
#define BITS_long 50
#define BITS_ulong 50
#define BITS_float 12
#define BITS_double 40
#define add(x, y) ((x) + (y))
#ifdef REFERENCE
#define COLLECTIVE(T, f, op, identity, count) \
    ({ T r = identity; for (int j = 0; j < count; j++) r = op(r, VALUE(T, j)); r; })
#define BROADCAST(T, id, arguments) VALUE(T, id)
#else
#define COLLECTIVE(T, f, op, identity, count) work_group_##f##_##op(VALUE(T, LOCAL_ID))
#define LIST(...) __VA_ARGS__
#define BROADCAST(T, id, arguments) work_group_broadcast(VALUE(T, LOCAL_ID), LIST arguments)
#endif

#define PUT_BITS(value) PUT(as_long((double)(value) + 0.0))
#define THREE(T, op, identity) \
    PUT_BITS(COLLECTIVE(T, reduce, op, identity, GROUP_SIZE)) \
    PUT_BITS(COLLECTIVE(T, scan_inclusive, op, identity, LOCAL_ID + 1)) \
    PUT_BITS(COLLECTIVE(T, scan_exclusive, op, identity, LOCAL_ID))
#define LAST(d) (get_local_size(d) - 1)
#define ALL(T, least, most) \
    TEST(collectives_##T) \
    { \
        BEGIN THREE(T, add, 0) THREE(T, min, most) THREE(T, max, least) \
        PUT_BITS(BROADCAST(T, GROUP_SIZE - 1, (LAST(0), LAST(1), LAST(2)))) \
        if (get_work_dim() == 1) \
            PUT_BITS(BROADCAST(T, LAST(0) / 2, (LAST(0) / 2))) \
        if (get_work_dim() == 2) \
            PUT_BITS(BROADCAST(T, get_local_size(0) + 2, (2, 1))) \
    }

ALL(int, INT_MIN, INT_MAX)
ALL(uint, 0, UINT_MAX)
ALL(long, LONG_MIN, LONG_MAX)
ALL(ulong, 0, ULONG_MAX)
ALL(float, -INFINITY, INFINITY)
ALL(double, -INFINITY, INFINITY)

TEST(votes)
{
    BEGIN
#ifdef REFERENCE
    PUT(1) PUT(0) PUT(1) PUT(0)
#else
    PUT(!!work_group_all(LOCAL_ID + 2)) PUT(!!work_group_all(LOCAL_ID))
    PUT(!!work_group_any(LOCAL_ID == GROUP_SIZE - 1)) PUT(!!work_group_any(in[0] == in[1]))
#endif
}
