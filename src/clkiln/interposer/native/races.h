/* For `tune`: times a launch with each version, on copies of the memory that it may write. */
#pragma once
#include "arguments.h"
#include "launches.h"

/* `runners` is one launch as each would take it, with no kernel where one would not. The first is
 * the general kernel's. Adds each one's best nanoseconds to `times`, or 0. */
void race(const kept_kernel *general, const launch_argument *arguments, const launch *runners,
          size_t count, int rounds, uint64_t *times);
