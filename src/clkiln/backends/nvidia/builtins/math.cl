// Math functions: math.h once per precision, then the native_ and half_ functions.
#include "machine.h"
#include "options.h"
#include "power.h"
#include "sine.h"

#define T float
#define NV(f) LIBDEVICE(float, f)
#define BITS_T uint
#define QUIET_NAN 0x7fc00000u
#define BELOW_ONE 0x1.fffffep-1f
#define RELAXED_OR(native, precise) (RELAXED ? native : precise)
#include "math.h"

#define T double
#define NV(f) LIBDEVICE(double, f)
#define BITS_T ulong
#define QUIET_NAN 0x7ff8000000000000ul
#define BELOW_ONE 0x1.fffffffffffffp-1
#define RELAXED_OR(native, precise) precise
#include "math.h"

// The hardware's approximations are too coarse for half_ near zeros and for large angles.
#define APPROXIMATE_1(f, native, precise) \
    DEFINE_1(float, native_##f, float, native) DEFINE_1(float, half_##f, float, precise)
#define APPROXIMATE_2(f, native, precise) \
    DEFINE_2(float, native_##f, float, float, native) \
    DEFINE_2(float, half_##f, float, float, precise)

APPROXIMATE_1(cos, __nv_fast_cosf(x), cos(x))
APPROXIMATE_1(exp, __nv_fast_expf(x), exp(x))
APPROXIMATE_1(exp10, __nv_fast_exp10f(x), exp10(x))
APPROXIMATE_1(exp2, exp2(x), exp2(x))
APPROXIMATE_1(log, __nv_fast_logf(x), log(x))
APPROXIMATE_1(log10, __nv_fast_log10f(x), log10(x))
APPROXIMATE_1(log2, __nv_fast_log2f(x), log2(x))
APPROXIMATE_1(recip, __nv_fast_fdividef(1, x), 1 / x)
APPROXIMATE_1(rsqrt, rsqrt(x), rsqrt(x))
APPROXIMATE_1(sin, __nv_fast_sinf(x), sin(x))
APPROXIMATE_1(sqrt, __approximate_sqrt(x), __approximate_sqrt(x))
APPROXIMATE_1(tan, __nv_fast_tanf(x), tan(x))
APPROXIMATE_2(divide, __nv_fast_fdividef(x, y), x / y)
APPROXIMATE_2(powr, __nv_fast_powf(x, y), powr(x, y))
