// Common functions.
#include "types.h"

#define COMMON(T, ...) \
    HELPER T hermite(T t) { return t * t * fma((T)-2, t, (T)3); } \
    DEFINE_3(T, clamp, T, T, T, fmin(fmax(x, y), z)) \
    DEFINE_1(T, degrees, T, x * (T)(180 / M_PI)) \
    DEFINE_1(T, radians, T, x * (T)(M_PI / 180)) \
    DEFINE_2(T, max, T, T, fmax(x, y)) \
    DEFINE_2(T, min, T, T, fmin(x, y)) \
    DEFINE_3(T, mix, T, T, T, fma(y - x, z, x)) \
    DEFINE_2(T, step, T, T, y < x ? 0 : 1) \
    DEFINE_3(T, smoothstep, T, T, T, hermite(clamp((z - x) / (y - x), (T)0, (T)1))) \
    DEFINE_1(T, sign, T, x != x ? 0 : copysign((T)(x != 0), x)) \
    FOR_VECTORS(SCALAR_Y, T, max, T) \
    FOR_VECTORS(SCALAR_Y, T, min, T) \
    FOR_VECTORS(SCALAR_YZ, T, clamp) \
    FOR_VECTORS(SCALAR_EDGES, T)

FOR_FLOATS(COMMON)
