// Build options that change builtins. Linking gives them values and the other branch folds away.
#pragma once

// -cl-fast-relaxed-math or -cl-unsafe-math-optimizations
extern constant bool __clkiln_relaxed_math;
#define RELAXED __clkiln_relaxed_math

// Either of those, or -cl-denorms-are-zero
extern constant bool __clkiln_flush_to_zero;
#define FLUSH_TO_ZERO __clkiln_flush_to_zero
