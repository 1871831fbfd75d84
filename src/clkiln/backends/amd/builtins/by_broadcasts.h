// read_lane without a permutation over the whole wave: one broadcast for each lane that is wanted.
#pragma once

HELPER uint read_lane(Mask lanes, uint bits, uint lane)
{
    uint result = 0;
    lane %= LANES;
    for (Mask waiting = lanes; waiting;) {
        uint wanted = read_same_lane(lanes, lane, ctz(waiting));
        uint theirs = read_same_lane(lanes, bits, wanted);
        result = lane == wanted ? theirs : result;
        waiting &= ~vote(lanes, lane == wanted);
    }
    return result;
}
