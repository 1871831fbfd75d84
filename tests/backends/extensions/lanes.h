// collective.h's machine, as sub_group_on_cpu.c plays it.
#pragma once

#include "types.h"

#if LANES == 32
typedef uint Mask;
#else
typedef ulong Mask;
#endif

// Waits for `lanes`, or with none for whoever else comes. Gives each lane's value, and who came.
const ulong *meet(ulong lanes, ulong value);
#define CAME LANES
uint own_lane(void);
void fault(void);

HELPER Mask active_lanes(void) { return meet(0, 0)[CAME]; }
HELPER void wait_for(Mask lanes) { meet(lanes, 0); }

HELPER Mask vote(Mask lanes, bool truth)
{
    const ulong *all = meet(lanes, truth);
    Mask votes = 0;
    for (uint lane = 0; lane < LANES; lane++)
        votes |= (Mask)(all[lane] == 1) << lane;
    return votes;
}

HELPER uint read_same_lane(Mask lanes, uint bits, uint lane)
{
    const ulong *all = meet(lanes, upsample(lane, bits));
    if (all[ctz(lanes)] >> 32 != lane)
        fault();
    return all[lane % LANES];
}

#ifdef BY_BROADCASTS
#include "by_broadcasts.h"
#else
HELPER uint read_lane(Mask lanes, uint bits, uint lane) { return meet(lanes, bits)[lane % LANES]; }
#endif

HELPER uint read_xor(Mask lanes, uint bits, uint by) { return read_lane(lanes, bits, own_lane() ^ by); }
HELPER uint read_below(Mask lanes, uint bits, uint by) { return read_lane(lanes, bits, own_lane() - by); }
HELPER uint read_above(Mask lanes, uint bits, uint by) { return read_lane(lanes, bits, own_lane() + by); }

#ifdef HAS_REDUCTION
#define REDUCTION(op, T, combined) \
    HELPER T reduce_##op(Mask lanes, T x) \
    { \
        const ulong *all = meet(lanes, x); \
        for (uint lane = 0; lane < LANES; lane++) { \
            T y = all[lane]; \
            x = lanes >> lane & 1 && lane != own_lane() ? combined : x; \
        } \
        return x; \
    }
#define REDUCTIONS(T) \
    REDUCTION(add, T, (uint)x + y) REDUCTION(min, T, min(x, y)) REDUCTION(max, T, max(x, y)) \
    REDUCTION(and, T, x & y) REDUCTION(or, T, x | y) REDUCTION(xor, T, x ^ y)

REDUCTIONS(int)
REDUCTIONS(uint)
#endif
