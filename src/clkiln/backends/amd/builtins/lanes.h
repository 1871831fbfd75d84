// AMD's side of collective.h. A wave runs in step, so the hardware knows which lanes take part.
#pragma once

#include "types.h"

#if LANES == 32
typedef uint Mask;
Mask amd_ballot(bool) __asm("llvm.amdgcn.ballot.i32");
#else
typedef ulong Mask;
Mask amd_ballot(bool) __asm("llvm.amdgcn.ballot.i64");
#endif

HELPER Mask active_lanes(void) { return amd_ballot(true); }
HELPER Mask vote(Mask lanes, bool truth) { return amd_ballot(truth); }

HELPER uint read_same_lane(Mask lanes, uint bits, uint lane)
{
    return __builtin_amdgcn_readlane(bits, lane);
}

#ifdef HAS_PERMUTE
uint amd_permute(uint address, uint bits) __asm("llvm.amdgcn.ds.bpermute");
HELPER uint read_lane(Mask lanes, uint bits, uint lane) { return amd_permute(4 * lane, bits); }
#else
#include "by_broadcasts.h"
#endif

#define RELATIVE(name, operator) \
    HELPER uint name(Mask lanes, uint bits, uint by) \
    { \
        return read_lane(lanes, bits, (get_sub_group_local_id() operator by) % LANES); \
    }

RELATIVE(read_xor, ^)
RELATIVE(read_below, -)
RELATIVE(read_above, +)
