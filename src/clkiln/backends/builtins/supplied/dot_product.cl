// cl_khr_integer_dot_product. A vendor's dot.h may define DOT_ss, DOT_uu and DOT_us, which take two
// packed vectors with those signs.
#include "types.h"
#if __has_include("dot.h")
#include "dot.h"
#endif

#define BY_LANES(A, B, a, b) \
    ({ \
        int4 products = convert_int4(as_##A(a)) * convert_int4(as_##B(b)); \
        products.x + products.y + products.z + products.w; \
    })
#ifndef DOT_ss
#define DOT_ss(a, b) BY_LANES(char4, char4, a, b)
#define DOT_uu(a, b) BY_LANES(uchar4, uchar4, a, b)
#define DOT_us(a, b) BY_LANES(uchar4, char4, a, b)
#endif
#define DOT_su(a, b) DOT_us(b, a)

#define DOTS(signs, R, A, B) \
    BUILTIN R dot_4x8packed_##signs##_##R(uint a, uint b) { return DOT_##signs(a, b); } \
    BUILTIN R dot_acc_sat_4x8packed_##signs##_##R(uint a, uint b, R sum) \
    { \
        return add_sat(dot_4x8packed_##signs##_##R(a, b), sum); \
    } \
    BUILTIN R dot(A a, B b) { return dot_4x8packed_##signs##_##R(as_uint(a), as_uint(b)); } \
    BUILTIN R dot_acc_sat(A a, B b, R sum) { return add_sat(dot(a, b), sum); }

DOTS(uu, uint, uchar4, uchar4)
DOTS(ss, int, char4, char4)
DOTS(us, int, uchar4, char4)
DOTS(su, int, char4, uchar4)
