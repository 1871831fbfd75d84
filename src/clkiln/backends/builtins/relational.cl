// Relational functions. OpenCL's operators already give 1 for scalars and -1 for vectors.
#include "types.h"

#define SMALLEST_NORMAL_half HALF_MIN
#define SMALLEST_NORMAL_float FLT_MIN
#define SMALLEST_NORMAL_double DBL_MIN
#define AS(T, N, x) __builtin_astype(x, PASTE(T, N))

#define TESTS(R, V, T, N) \
    BUILTIN R isequal(V x, V y) { return x == y; } \
    BUILTIN R isnotequal(V x, V y) { return x != y; } \
    BUILTIN R isgreater(V x, V y) { return x > y; } \
    BUILTIN R isgreaterequal(V x, V y) { return x >= y; } \
    BUILTIN R isless(V x, V y) { return x < y; } \
    BUILTIN R islessequal(V x, V y) { return x <= y; } \
    BUILTIN R islessgreater(V x, V y) { return (x < y) | (x > y); } \
    BUILTIN R isordered(V x, V y) { return (x == x) & (y == y); } \
    BUILTIN R isunordered(V x, V y) { return (x != x) | (y != y); } \
    BUILTIN R isnan(V x) { return x != x; } \
    BUILTIN R isinf(V x) { return fabs(x) == (T)INFINITY; } \
    BUILTIN R isfinite(V x) { return fabs(x) < (T)INFINITY; } \
    BUILTIN R isnormal(V x) { return isfinite(x) & (fabs(x) >= SMALLEST_NORMAL_##T); } \
    BUILTIN R signbit(V x) { return AS(SIGNED(T), N, x) < (SIGNED(T))0; }
#define VECTOR_TESTS(N, T) TESTS(PASTE(SIGNED(T), N), T##N, T, N)
#define FLOAT_TESTS(T, ...) TESTS(int, T, T, ) FOR_VECTORS(VECTOR_TESTS, T)

FOR_FLOATS(FLOAT_TESTS)

#define VECTOR_ANY_ALL(N, T) \
    BUILTIN int any(T##N x) { return __builtin_reduce_or(x) < 0; } \
    BUILTIN int all(T##N x) { return __builtin_reduce_and(x) < 0; }
#define ANY_ALL(T, ...) \
    BUILTIN int any(T x) { return x < 0; } \
    BUILTIN int all(T x) { return x < 0; } \
    FOR_VECTORS(VECTOR_ANY_ALL, T)

FOR_SIGNED(ANY_ALL)

// Like select, ?: tests a scalar for non-zero and each lane of a vector for its top bit.
#define SELECT(N, T, S, U) \
    BUILTIN T##N select(T##N a, T##N b, S##N c) { return c ? b : a; } \
    BUILTIN T##N select(T##N a, T##N b, U##N c) { return AS(S, N, c) ? b : a; } \
    BUILTIN T##N bitselect(T##N a, T##N b, T##N c) \
    { \
        U##N bits = AS(U, N, a) ^ ((AS(U, N, a) ^ AS(U, N, b)) & AS(U, N, c)); \
        return AS(T, N, bits); \
    }
#define SELECTS(T, ...) FOR_WIDTHS(SELECT, T, SIGNED(T), UNSIGNED(T))

FOR_TYPES(SELECTS)
