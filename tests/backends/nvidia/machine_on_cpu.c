// What builtins/machine.h asks of the GPU, on an x86-64 CPU. Mathematics is done in long double, so
// that any error that a test finds is the library's own.
typedef long double wide;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned short ushort;
typedef long ll;
typedef ulong ull;

const _Bool __clkiln_relaxed_math = 0;

#define BOTH(M, ...) M(float, f, __VA_ARGS__) M(double, , __VA_ARGS__)
#define UNARY(T, suffix, name, value) T __nv_##name##suffix(T narrow) { wide x = narrow; return value; }
#define BINARY(T, suffix, name, value) T __nv_##name##suffix(T x, T y) { return value; }
#define LIBM_1(name) wide name##l(wide); BOTH(UNARY, name, name##l(x))
#define LIBM_2(name) wide name##l(wide, wide); BOTH(BINARY, name, name##l(x, y))

LIBM_1(acos) LIBM_1(acosh) LIBM_1(asin) LIBM_1(asinh) LIBM_1(atan) LIBM_1(atanh) LIBM_1(cbrt)
LIBM_1(cos) LIBM_1(cosh) LIBM_1(erf) LIBM_1(erfc) LIBM_1(exp) LIBM_1(exp10) LIBM_1(exp2)
LIBM_1(expm1) LIBM_1(lgamma) LIBM_1(log) LIBM_1(log10) LIBM_1(log1p) LIBM_1(log2) LIBM_1(logb)
LIBM_1(round) LIBM_1(sin) LIBM_1(sinh) LIBM_1(sqrt) LIBM_1(tan) LIBM_1(tanh) LIBM_1(tgamma)
LIBM_2(atan2) LIBM_2(fdim) LIBM_2(fmod) LIBM_2(hypot) LIBM_2(remainder)

// glibc's powl has pow(-inf, -2**63) wrong, so it never sees a sign that an even power drops.
wide powl(wide, wide);
BOTH(BINARY, pow, powl(fmodl(y, 2) == 0 ? __builtin_fabsl(x) : x, y))

#define PI 3.14159265358979323846264338327950288L

static wide sine_of_half_turns(wide x)
{
    wide rest = remainderl(x, 1);
    return rest == 0 ? __builtin_copysignl(0, x) : sinl(PI * rest) * (remainderl(x - rest, 2) ? -1 : 1);
}

static wide cosine_of_half_turns(wide x)
{
    return sine_of_half_turns(0.5L - __builtin_fabsl(remainderl(x, 2)));
}

BOTH(UNARY, sinpi, sine_of_half_turns(x))
BOTH(UNARY, cospi, cosine_of_half_turns(x))
BOTH(UNARY, rsqrt, 1 / sqrtl(x))

#define OTHERS(T, suffix, ...) \
    T __nv_nextafter##suffix(T x, T y) { return __builtin_nextafter##suffix(x, y); } \
    T __nv_ldexp##suffix(T x, int n) { return __builtin_ldexp##suffix(x, n); } \
    T __nv_frexp##suffix(T x, int *n) { return __builtin_frexp##suffix(x, n); } \
    int __nv_ilogb##suffix(T x) { return __builtin_ilogb##suffix(x); } \
    void __nv_sincos##suffix(T x, T *sine, T *cosine) { *sine = sinl(x), *cosine = cosl(x); }
BOTH(OTHERS)

#define FAST(name) UNARY(float, f, fast_##name, name##l(x))
FAST(sin) FAST(cos) FAST(tan) FAST(exp) FAST(exp10) FAST(log) FAST(log2) FAST(log10)
BINARY(float, f, fast_pow, powl(x, y))
BINARY(float, f, fast_fdivide, x / y)
float __approximate_sqrt(float x) { return sqrtl(x); }
float __approximate_reciprocal(float x) { return 1 / x * (1 + 0x1p-23f); } // as far off as allowed
float __nv_fsqrt_rn(float x) { return sqrtl(x); }
void _Z22atomic_work_item_fencej12memory_order12memory_scope(void) {}

int __nv_mul24(int x, int y) { return (uint)x * y; }
uint __nv_umul24(uint x, uint y) { return x * y; }
int __nv_sad(int x, int y, int z) { return __builtin_labs((long)x - y) + z; }
uint __nv_usad(uint x, uint y, uint z) { return __builtin_labs((long)x - y) + z; }
long __nv_mul64hi(long x, long y) { return (__int128)x * y >> 64; }
ulong __nv_umul64hi(ulong x, ulong y) { return (unsigned __int128)x * y >> 64; }

int fesetround(int);
wide rintl(wide);
#define ROUNDING(mode, T, value) \
    ({ fesetround(mode); volatile T rounded = value; fesetround(0); rounded; })

// Like the GPU's, these give the most negative number for NaN, unless both types have 32 bits.
#define TO_INTEGER(From, To, least, most, name, mode) \
    To __nv_##From##2##To##_##name(From x) \
    { \
        if (x != x) \
            return sizeof x == 4 && sizeof(To) == 4 ? 0 : (To)1 << (8 * sizeof(To) - 1); \
        wide whole = ROUNDING(mode, wide, rintl(x)); \
        return whole < least ? least : whole > most ? most : (To)whole; \
    } \
    From __nv_##To##2##From##_##name(volatile To x) { return ROUNDING(mode, From, (wide)x); }
#define TO_INTEGERS(From, suffix, ...) \
    TO_INTEGER(From, int, -__INT_MAX__ - 1, __INT_MAX__, __VA_ARGS__) \
    TO_INTEGER(From, uint, 0, ~0u, __VA_ARGS__) \
    TO_INTEGER(From, ll, -__LONG_MAX__ - 1, __LONG_MAX__, __VA_ARGS__) \
    TO_INTEGER(From, ull, 0, ~0ul, __VA_ARGS__)

float __half_to_float(ushort bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
               : __builtin_ldexpf(fraction + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -size : size;
}

static ushort to_half(double x, int mode)
{
    ushort sign = __builtin_signbit(x) ? 0x8000 : 0;
    if (!__builtin_isfinite(x))
        return sign | (x == x ? 0x7c00 : 0x7e00);
    int exponent = __builtin_fabs(x) < 0x1p-14 ? -14 : __builtin_ilogb(x);
    wide steps = ROUNDING(mode, wide, rintl(__builtin_ldexp(x, 10 - exponent)));
    int bits = (exponent + 14) * 1024 + __builtin_fabsl(steps);
    int overflows = mode == 0 || mode == (sign ? 0x400 : 0x800);
    return sign | (bits < 0x7c00 ? bits : overflows ? 0x7c00 : 0x7bff);
}

#define CONVERSIONS(suffix, name, mode) \
    BOTH(TO_INTEGERS, name, mode) \
    float __nv_double2float_##name(volatile double x) { return ROUNDING(mode, float, x); } \
    ushort __float_to_half##suffix(float x) { return to_half(x, mode); } \
    ushort __double_to_half##suffix(double x) { return to_half(x, mode); }

CONVERSIONS(_rte, rn, 0)
CONVERSIONS(_rtn, rd, 0x400)
CONVERSIONS(_rtp, ru, 0x800)
CONVERSIONS(_rtz, rz, 0xc00)

// The launch: every work-item in turn. A kernel takes at most six pointers.
static ulong work_item;

__attribute__((overloadable)) ulong get_global_id(uint dimension) { return work_item; }

void launch(void (*kernel)(void *, void *, void *, void *, void *, void *), ulong count, void **p)
{
    for (work_item = 0; work_item < count; work_item++)
        kernel(p[0], p[1], p[2], p[3], p[4], p[5]);
}
