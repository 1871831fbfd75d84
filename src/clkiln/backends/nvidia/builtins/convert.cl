// Explicit conversions: convert_T[N][_sat][_rounding], from every type to every type.
#include "machine.h"

// libdevice converts between floats and these four integers, under its own names for them.
#define NV_NAME_int int
#define NV_NAME_uint uint
#define NV_NAME_long ll
#define NV_NAME_ulong ull
#define NV_NAME_float float
#define NV_NAME_double double
#define NV_CONVERT__(from, to, mode) __nv_##from##2##to##_##mode
#define NV_CONVERT_(from, to, mode) NV_CONVERT__(from, to, mode)
#define NV_CONVERT(From, To, mode) NV_CONVERT_(NV_NAME_##From, NV_NAME_##To, mode)

#define VECTOR(N, To, From, suffix) \
    BUILTIN To##N convert_##To##N##suffix(From##N x) \
    { \
        return (To##N)(LANES_##N(CALL_1, convert_##To##suffix)); \
    }
#define CONVERT(To, From, suffix, value) \
    BUILTIN To convert_##To##suffix(From x) { return value; } \
    FOR_VECTORS(VECTOR, To, From, suffix)

// Where the result is exact, the rounding mode changes nothing.
#define ANY_ROUNDING(To, From, sat, value) \
    CONVERT(To, From, sat, value) CONVERT(To, From, sat##_rte, value) \
    CONVERT(To, From, sat##_rtz, value) CONVERT(To, From, sat##_rtp, value) \
    CONVERT(To, From, sat##_rtn, value)

// Integer to integer

#define SATURATED(To, x) \
    (x < 0 && (long)x < (long)LEAST(To) ? LEAST(To) \
     : x > 0 && (ulong)x > (ulong)MOST(To) ? MOST(To) : (To)x)
#define INTEGER_TO_INTEGER(To, From) \
    ANY_ROUNDING(To, From, , (To)x) ANY_ROUNDING(To, From, _sat, SATURATED(To, x))

FOR_INTEGERS(INTEGER_TO_INTEGER, char)
FOR_INTEGERS(INTEGER_TO_INTEGER, uchar)
FOR_INTEGERS(INTEGER_TO_INTEGER, short)
FOR_INTEGERS(INTEGER_TO_INTEGER, ushort)
FOR_INTEGERS(INTEGER_TO_INTEGER, int)
FOR_INTEGERS(INTEGER_TO_INTEGER, uint)
FOR_INTEGERS(INTEGER_TO_INTEGER, long)
FOR_INTEGERS(INTEGER_TO_INTEGER, ulong)

// Float to integer. The instruction saturates, but gives 0 for NaN only from float to 32 bits.

#define NAN_GIVES_ZERO(To, From) (sizeof(To) == 4 && sizeof(From) == 4)
#define TO_WIDE(rounding, mode, To, From) \
    To NV_CONVERT(From, To, mode)(From); \
    CONVERT(To, From, rounding, NV_CONVERT(From, To, mode)(x)) \
    CONVERT(To, From, _sat##rounding, \
            NAN_GIVES_ZERO(To, From) || x == x ? convert_##To##rounding(x) : 0)
#define TO_NARROW(rounding, mode, To, From, Wide) \
    CONVERT(To, From, _sat##rounding, convert_##To##_sat(convert_##Wide##_sat##rounding(x))) \
    CONVERT(To, From, rounding, convert_##To##_sat##rounding(x))
#define TRUNCATING_BY_DEFAULT(M, ...) M(, rz, __VA_ARGS__) FOR_ROUNDINGS(M, __VA_ARGS__)
#define FLOAT_TO_INTEGERS(From, ...) \
    TRUNCATING_BY_DEFAULT(TO_NARROW, char, From, int) \
    TRUNCATING_BY_DEFAULT(TO_NARROW, uchar, From, uint) \
    TRUNCATING_BY_DEFAULT(TO_NARROW, short, From, int) \
    TRUNCATING_BY_DEFAULT(TO_NARROW, ushort, From, uint) \
    TRUNCATING_BY_DEFAULT(TO_WIDE, int, From) \
    TRUNCATING_BY_DEFAULT(TO_WIDE, uint, From) \
    TRUNCATING_BY_DEFAULT(TO_WIDE, long, From) \
    TRUNCATING_BY_DEFAULT(TO_WIDE, ulong, From)

FOR_FLOATS(FLOAT_TO_INTEGERS)

// To floats

#define EXACT(To, From) ANY_ROUNDING(To, From, , (To)x)
#define ROUNDED_BY(rounding, mode, To, From) \
    To NV_CONVERT(From, To, mode)(From); \
    CONVERT(To, From, rounding, NV_CONVERT(From, To, mode)(x))
#define ROUNDED(To, From) CONVERT(To, From, , (To)x) FOR_ROUNDINGS(ROUNDED_BY, To, From)

EXACT(float, char) EXACT(float, uchar) EXACT(float, short) EXACT(float, ushort)
ROUNDED(float, int) ROUNDED(float, uint) ROUNDED(float, long) ROUNDED(float, ulong)
EXACT(float, float) ROUNDED(float, double)

EXACT(double, char) EXACT(double, uchar) EXACT(double, short) EXACT(double, ushort)
EXACT(double, int) EXACT(double, uint) ROUNDED(double, long) ROUNDED(double, ulong)
EXACT(double, float) EXACT(double, double)
