// Reductions and scans over any set of a sub-group's lanes.
//
// Each vendor has a lanes.h, which gives:
//   LANES, Mask                     the sub-group's size, and an integer with a bit for each lane
//   active_lanes()                  the lanes that are running this code together
//   vote(lanes, truth)              those of them where it is true
//   read_lane(lanes, bits, lane)    and read_same_lane, read_xor, read_below and read_above
//   reduce_OP(lanes, x)             for int and uint, if it defines HAS_REDUCTION
// Every one of `lanes` must make such a call, and a read of any other lane gives any value.
#pragma once

#include "lanes.h"

#define ALL_LANES (~(Mask)0)
#define LANE get_sub_group_local_id()
#define FOR_ALL_FLOATS(M, ...) M(half, __VA_ARGS__) FOR_FLOATS(M, __VA_ARGS__)
#define FOR_SCALARS(M, ...) FOR_INTEGERS(M, __VA_ARGS__) FOR_ALL_FLOATS(M, __VA_ARGS__)

HELPER Mask first_lanes(uint count) { return count >= LANES ? ALL_LANES : ((Mask)1 << count) - 1; }
HELPER uint lowest(Mask lanes) { return ctz(lanes); }
HELPER uint highest(Mask lanes) { return LANES - 1 - clz(lanes); }

// The nearest of `lanes` below this one, or this one if there is none.
HELPER uint previous(Mask lanes)
{
    Mask below = lanes & first_lanes(LANE);
    return below ? highest(below) : LANE;
}

#ifndef HAS_READ_FOR_SCAN
#define AS_IT_IS(x) x
HELPER uint read_for_scan(Mask lanes, uint bits, uint distance, bool *is_there)
{
    *is_there = LANE >= distance;
    return read_below(lanes, bits, distance);
}
#endif

#define MOVE(T, U, name, read, ...) \
    HELPER T name(Mask lanes, T x, uint where __VA_OPT__(, bool *) __VA_ARGS__) \
    { \
        ulong bits = __builtin_astype(x, U); \
        uint low = read(lanes, (uint)bits, where __VA_OPT__(, ) __VA_ARGS__); \
        uint high = sizeof(T) > 4 ? read(lanes, bits >> 32, where __VA_OPT__(, ) __VA_ARGS__) : 0; \
        return __builtin_astype((U)upsample(high, low), T); \
    }
#define MOVES(T, ...) \
    MOVE(T, UNSIGNED(T), from_lane, read_lane) \
    MOVE(T, UNSIGNED(T), from_same_lane, read_same_lane) \
    MOVE(T, UNSIGNED(T), from_xor, read_xor) \
    MOVE(T, UNSIGNED(T), from_below, read_below) \
    MOVE(T, UNSIGNED(T), from_above, read_above) \
    MOVE(T, UNSIGNED(T), for_scan, read_for_scan, is_there)

FOR_SCALARS(MOVES)

// Integers wrap round, as the hardware's own reductions do.
#define WRAPPING(T, ...) \
    HELPER T combine_add(T x, T y) { return (ulong)x + (ulong)y; } \
    HELPER T combine_mul(T x, T y) { return (ulong)x * (ulong)y; } \
    HELPER T combine_min(T x, T y) { return min(x, y); } \
    HELPER T combine_max(T x, T y) { return max(x, y); } \
    HELPER T combine_and(T x, T y) { return x & y; } \
    HELPER T combine_or(T x, T y) { return x | y; } \
    HELPER T combine_xor(T x, T y) { return x ^ y; }
#define ROUNDING(T, ...) \
    HELPER T combine_add(T x, T y) { return x + y; } \
    HELPER T combine_mul(T x, T y) { return x * y; } \
    HELPER T combine_min(T x, T y) { return __builtin_elementwise_minnum(x, y); } \
    HELPER T combine_max(T x, T y) { return __builtin_elementwise_maxnum(x, y); }

// A fused product would give the lanes different sums.
#pragma clang fp contract(off)
FOR_INTEGERS(WRAPPING)
FOR_ALL_FLOATS(ROUNDING)

#define IS_INTEGER(T) ((T)0.5f == 0)
#ifdef HAS_REDUCTION
#define reduce_mul(lanes, x) x
#define IN_HARDWARE(T, op) (IS_INTEGER(T) && sizeof(T) <= 4 && __builtin_strcmp(#op, "mul"))
#define BY_HARDWARE(T, op, lanes, x) \
    (LEAST(T) < 0 ? (T)reduce_##op(lanes, (int)x) : (T)reduce_##op(lanes, (uint)x))
#else
#define IN_HARDWARE(T, op) false
#define BY_HARDWARE(T, op, lanes, x) x
#endif

// `lanes` all take part, and each combines those of its own `cluster`. Where lanes are missing,
// each follows a chain of the lanes before it, which doubles in reach with every round.
#define COLLECTIVE(T, op, identity) \
    HELPER T chained_scan_##op(Mask lanes, Mask cluster, T x) \
    { \
        uint before = previous(cluster); \
        _Pragma("nounroll") while (vote(lanes, before != LANE)) { \
            T theirs = from_lane(lanes, x, before); \
            uint further = read_lane(lanes, before, before); \
            x = before == LANE ? x : combine_##op(theirs, x); \
            before = further == before ? LANE : further; \
        } \
        return x; \
    } \
    HELPER T scan_inclusive_##op(bool is_whole, Mask lanes, T x) \
    { \
        if (!is_whole) \
            return chained_scan_##op(lanes, lanes, x); \
        _Pragma("unroll") for (uint distance = 1; distance < LANES; distance *= 2) { \
            bool is_there; \
            T theirs = for_scan(ALL_LANES, x, distance, &is_there); \
            T combined = AS_IT_IS(combine_##op(theirs, x)); \
            x = is_there ? combined : x; \
        } \
        return x; \
    } \
    HELPER T scan_exclusive_##op(bool is_whole, Mask lanes, T x) \
    { \
        T scanned = scan_inclusive_##op(is_whole, lanes, x); \
        T theirs = is_whole ? from_below(ALL_LANES, scanned, 1) \
                            : from_lane(lanes, scanned, previous(lanes)); \
        return LANE == (is_whole ? 0 : lowest(lanes)) ? (T)(identity) : theirs; \
    } \
    HELPER T reduce_clusters_##op(bool is_whole, Mask lanes, T x, uint size) \
    { \
        if (IN_HARDWARE(T, op) && size >= LANES) \
            return is_whole ? BY_HARDWARE(T, op, ALL_LANES, x) : BY_HARDWARE(T, op, lanes, x); \
        if (!is_whole) { \
            Mask cluster = lanes & first_lanes(size) << (LANE & -size); \
            return from_lane(lanes, chained_scan_##op(lanes, cluster, x), highest(cluster)); \
        } \
        _Pragma("unroll") for (uint distance = 1; distance < LANES; distance *= 2) \
            if (distance < size) \
                x = combine_##op(from_xor(ALL_LANES, x, distance), x); \
        return x; \
    }

// Each calls M with a type, an operation and its identity.
#define FOR_BASIC_OPERATIONS(T, M) M(T, add, 0) M(T, min, MOST(T)) M(T, max, LEAST(T))
#define FOR_ARITHMETIC(T, M) FOR_BASIC_OPERATIONS(T, M) M(T, mul, 1)
#define FOR_BITWISE(T, M) M(T, and, ~(T)0) M(T, or, 0) M(T, xor, 0)

FOR_SCALARS(FOR_ARITHMETIC, COLLECTIVE)
FOR_INTEGERS(FOR_BITWISE, COLLECTIVE)
