// The math functions of one precision T. math.cl includes this twice.

#define UNARY(f, value) DEFINE_1(T, f, T, value)
#define BINARY(f, value) DEFINE_2(T, f, T, T, value)
#define LIBDEVICE_1(f) T NV(f)(T); UNARY(f, NV(f)(x))
#define LIBDEVICE_2(f) T NV(f)(T, T); BINARY(f, NV(f)(x, y))
#define RELAXABLE(f) T NV(f)(T); UNARY(f, RELAXED_OR(native_##f(x), NV(f)(x)))

LIBDEVICE_1(acos) LIBDEVICE_1(acosh) LIBDEVICE_1(asin) LIBDEVICE_1(asinh) LIBDEVICE_1(atan)
LIBDEVICE_1(atanh) LIBDEVICE_1(cbrt) LIBDEVICE_1(cosh) LIBDEVICE_1(cospi) LIBDEVICE_1(erf)
LIBDEVICE_1(erfc) LIBDEVICE_1(exp2) LIBDEVICE_1(expm1) LIBDEVICE_1(lgamma) LIBDEVICE_1(log1p)
LIBDEVICE_1(logb) LIBDEVICE_1(round) LIBDEVICE_1(rsqrt) LIBDEVICE_1(sinh) LIBDEVICE_1(sinpi)
LIBDEVICE_1(sqrt) LIBDEVICE_1(tanh) LIBDEVICE_1(tgamma)
LIBDEVICE_2(atan2) LIBDEVICE_2(fdim) LIBDEVICE_2(fmod) LIBDEVICE_2(nextafter)
LIBDEVICE_2(remainder)
RELAXABLE(exp) RELAXABLE(exp10) RELAXABLE(log) RELAXABLE(log10) RELAXABLE(log2) RELAXABLE(tan)
UNARY(cos, RELAXED_OR(native_cos(x), precise_cos(x)))
UNARY(sin, RELAXED_OR(native_sin(x), precise_sin(x)))

// These are single instructions, which the optimiser understands.
UNARY(ceil, __builtin_elementwise_ceil(x))
UNARY(fabs, __builtin_elementwise_abs(x))
UNARY(floor, __builtin_elementwise_floor(x))
UNARY(rint, __builtin_elementwise_rint(x))
UNARY(trunc, __builtin_elementwise_trunc(x))
BINARY(copysign, __builtin_elementwise_copysign(x, y))
BINARY(fmax, __builtin_elementwise_maxnum(x, y))
BINARY(fmin, __builtin_elementwise_minnum(x, y))
DEFINE_3(T, fma, T, T, T, __builtin_elementwise_fma(x, y, z))
DEFINE_3(T, mad, T, T, T, fma(x, y, z))
FOR_VECTORS(SCALAR_Y, T, fmax, T)
FOR_VECTORS(SCALAR_Y, T, fmin, T)

UNARY(acospi, acos(x) * (T)M_1_PI)
UNARY(asinpi, asin(x) * (T)M_1_PI)
UNARY(atanpi, atan(x) * (T)M_1_PI)
BINARY(atan2pi, atan2(x, y) * (T)M_1_PI)
UNARY(tanpi, sinpi(x) / cospi(x))
BINARY(maxmag, fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
BINARY(minmag, fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
DEFINE_1(T, nan, BITS_T, __builtin_astype(x | QUIET_NAN, T))

// libdevice's last rounding can overflow where the true result is just within range.
T NV(hypot)(T, T);
HELPER T hypotenuse(T x, T y)
{
    T length = NV(hypot)(x, y);
    if (length == INFINITY && fabs(x) < INFINITY && fabs(y) < INFINITY) {
        double scale = sizeof(T) == sizeof(float) ? 1 : 0x1p520, a = x / scale, b = y / scale;
        return sqrt(fma(a, a, b * b)) * scale;
    }
    return length;
}
BINARY(hypot, hypotenuse(x, y))

int NV(ilogb)(T);
DEFINE_1(int, ilogb, T, NV(ilogb)(x))

T NV(ldexp)(T, int);
DEFINE_2(T, ldexp, T, int, NV(ldexp)(x, y))
FOR_VECTORS(SCALAR_Y, T, ldexp, int)

// Powers

// Products keep within 7 of the 16 ulp that are allowed.
#define IS_SMALL_POWER(n) (__builtin_constant_p(n) && n >= 0 && n <= 8 && n == (int)n)
HELPER T small_power(T x, int n)
{
    T square = x * x, fourth = square * square;
    return n == 8 ? fourth * fourth : (n & 1 ? x : 1) * (n & 2 ? square : 1) * (n & 4 ? fourth : 1);
}
BINARY(pow, IS_SMALL_POWER(y) ? small_power(x, y) : any_power(x, y))

HELPER T precise_powr(T x, T y)
{
    bool undefined = !(x >= 0) | (y != y) | ((y == 0) & ((x == 0) | (x == INFINITY)))
                     | ((x == 1) & (fabs(y) == INFINITY));
    T power = pow(fabs(x), y);
    return undefined ? NAN : power;
}
BINARY(powr, RELAXED_OR(native_powr(x, y), precise_powr(x, y)))

HELPER T integer_power(T x, int n)
{
    T power = pow(fabs(x), (T)n);
    // A float may not hold all of n. What it drops matters only if |x| is next to 1.
    int dropped = n - (long)(T)n;
    T excess = fabs(x) - 1;
    if (dropped != 0 && fabs(excess) < 0x1p-10f)
        power *= fma((T)dropped, excess, (T)1);
    return n & 1 ? copysign(power, x) : power;
}
DEFINE_2(T, pown, T, int, IS_SMALL_POWER(y) ? small_power(x, y) : integer_power(x, y))

HELPER T integer_root(T x, int n)
{
    if (n == 0 || (x < 0 && !(n & 1)))
        return NAN;
    T exponent = 1 / (T)n;
    T root = pow(fabs(x), exponent);
    // The error of 1/n grows with log|x|: take it out to first order.
    T error = fma(-exponent, (T)n, (T)1) * exponent;
    if (root > 0 && root < INFINITY)
        root = fma(root, error * log(fabs(x)), root);
    return n & 1 ? copysign(root, x) : root;
}
DEFINE_2(T, rootn, T, int, integer_root(x, y))

// Functions with a second result

BUILTIN T fract(T x, T *whole)
{
    *whole = floor(x);
    if (x == 0 || x != x)
        return x;
    return fabs(x) == INFINITY ? copysign((T)0, x) : fmin(x - floor(x), BELOW_ONE);
}

BUILTIN T modf(T x, T *whole)
{
    *whole = trunc(x);
    return copysign(fabs(x) == INFINITY ? 0 : x - trunc(x), x);
}

T NV(frexp)(T, int *);
BUILTIN T frexp(T x, int *exponent) { return NV(frexp)(x, exponent); }

BUILTIN T sincos(T x, T *cosine)
{
    return RELAXED_OR((*cosine = cos(x), sin(x)), precise_sincos(x, cosine));
}

BUILTIN T lgamma_r(T x, int *sign)
{
    T below = floor(x);
    bool odd = below != 2 * floor(below * 0.5f);
    *sign = x > 0 ? 1 : x == below || x != x ? 0 : odd ? -1 : 1;
    return lgamma(x);
}

// libdevice's remquo gives three bits of the quotient, and OpenCL wants seven.
BUILTIN T remquo(T x, T y, int *quotient)
{
    T divisor = fabs(y);
    T reduced = fmod(fabs(x), 128 * divisor);
    T rest = remainder(reduced, divisor);
    int bits = rest != rest ? 0 : (int)rint(reduced / divisor - rest / divisor) & 127;
    *quotient = signbit(x) != signbit(y) ? -bits : bits;
    return signbit(x) ? -rest : rest;
}

#define OUT_CALL_1(i, f) f(x[i], lanes + i)
#define OUT_CALL_2(i, f) f(x[i], y[i], lanes + i)
#define OUT_LANE(i, ...) lanes[i]
#define OUT_PARAMETERS_1(V) V x
#define OUT_PARAMETERS_2(V) V x, V y
#define OUT_ARGUMENTS_1 x
#define OUT_ARGUMENTS_2 x, y
#define OUT_VECTOR(N, R, f, arity, O) \
    BUILTIN R##N f(OUT_PARAMETERS_##arity(R##N), O##N *out) \
    { \
        O lanes[N]; \
        R##N result = (R##N)(LANES_##N(OUT_CALL_##arity, f)); \
        *out = (O##N)(LANES_##N(OUT_LANE)); \
        return result; \
    }
#define OUT_SPACE(N, R, f, arity, O, space) \
    BUILTIN R##N f(OUT_PARAMETERS_##arity(R##N), space O##N *out) \
    { \
        O##N second; \
        R##N result = f(OUT_ARGUMENTS_##arity, &second); \
        *out = second; \
        return result; \
    }
#define WITH_OUT(f, arity, O) \
    FOR_VECTORS(OUT_VECTOR, T, f, arity, O) \
    FOR_WIDTHS(OUT_SPACE, T, f, arity, O, global) \
    FOR_WIDTHS(OUT_SPACE, T, f, arity, O, local)

WITH_OUT(fract, 1, T)
WITH_OUT(modf, 1, T)
WITH_OUT(frexp, 1, int)
WITH_OUT(sincos, 1, T)
WITH_OUT(lgamma_r, 1, int)
WITH_OUT(remquo, 2, int)

#undef T
#undef NV
#undef BITS_T
#undef QUIET_NAN
#undef BELOW_ONE
#undef RELAXED_OR
