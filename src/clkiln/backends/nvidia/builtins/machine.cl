// The instructions declared in machine.h that libdevice does not offer.
#include "machine.h"
#include "options.h"

#define INSTRUCTION __attribute__((always_inline))

INSTRUCTION float __approximate_sqrt(float x)
{
    return FLUSH_TO_ZERO ? __nvvm_sqrt_approx_ftz_f(x) : __nvvm_sqrt_approx_f(x);
}

INSTRUCTION float __approximate_reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }

INSTRUCTION float __half_to_float(ushort bits)
{
    float value;
    __asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

#define TO_HALF(T, type, operand, rounding, mode) \
    INSTRUCTION ushort __##T##_to_half##rounding(T value) \
    { \
        ushort bits; \
        __asm("cvt." #mode ".f16." #type " %0, %1;" : "=h"(bits) : #operand(value)); \
        return bits; \
    }
#define TO_HALVES(rounding, mode) \
    TO_HALF(float, f32, f, rounding, mode) TO_HALF(double, f64, d, rounding, mode)

TO_HALVES(_rte, rn)
TO_HALVES(_rtz, rz)
TO_HALVES(_rtp, rp)
TO_HALVES(_rtn, rm)
