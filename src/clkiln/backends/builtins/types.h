// Macros that repeat a definition over the types, widths and address spaces of OpenCL C.
// The builtins in this folder call only other builtins, so any back end can compile them.
#pragma once

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static BUILTIN

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

// Each FOR_ macro calls M once per item, with the item first and the other arguments after it.
#define FOR_SIGNED(M, ...) \
    M(char, __VA_ARGS__) M(short, __VA_ARGS__) M(int, __VA_ARGS__) M(long, __VA_ARGS__)
#define FOR_UNSIGNED(M, ...) \
    M(uchar, __VA_ARGS__) M(ushort, __VA_ARGS__) M(uint, __VA_ARGS__) M(ulong, __VA_ARGS__)
#define FOR_INTEGERS(M, ...) FOR_SIGNED(M, __VA_ARGS__) FOR_UNSIGNED(M, __VA_ARGS__)
#define FOR_FLOATS(M, ...) M(float, __VA_ARGS__) M(double, __VA_ARGS__)
#define FOR_TYPES(M, ...) FOR_INTEGERS(M, __VA_ARGS__) FOR_FLOATS(M, __VA_ARGS__)

// A scalar's width is empty, so that T##N names the type at every width.
#define FOR_VECTORS(M, ...) \
    M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define FOR_WIDTHS(M, ...) M(, __VA_ARGS__) FOR_VECTORS(M, __VA_ARGS__)

// Where private and generic pointers are one type, as in PTX, `generic` serves both.
#define FOR_WRITABLE_SPACES(M, ...) \
    M(global, __VA_ARGS__) M(local, __VA_ARGS__) M(generic, __VA_ARGS__)
#define FOR_READABLE_SPACES(M, ...) FOR_WRITABLE_SPACES(M, __VA_ARGS__) M(constant, __VA_ARGS__)

// Per type: the signed and the unsigned integer of its size, and its range.
#define TRAITS_char char, uchar, CHAR_MIN, CHAR_MAX
#define TRAITS_uchar char, uchar, 0, UCHAR_MAX
#define TRAITS_short short, ushort, SHRT_MIN, SHRT_MAX
#define TRAITS_ushort short, ushort, 0, USHRT_MAX
#define TRAITS_int int, uint, INT_MIN, INT_MAX
#define TRAITS_uint int, uint, 0, UINT_MAX
#define TRAITS_long long, ulong, LONG_MIN, LONG_MAX
#define TRAITS_ulong long, ulong, 0, ULONG_MAX
#define TRAITS_half short, ushort, -INFINITY, INFINITY
#define TRAITS_float int, uint, -INFINITY, INFINITY
#define TRAITS_double long, ulong, -INFINITY, INFINITY
#define TRAIT(pick, traits) pick(traits)
#define PICK_SIGNED(s, u, least, most) s
#define PICK_UNSIGNED(s, u, least, most) u
#define PICK_LEAST(s, u, least, most) least
#define PICK_MOST(s, u, least, most) most
#define SIGNED(T) TRAIT(PICK_SIGNED, TRAITS_##T)
#define UNSIGNED(T) TRAIT(PICK_UNSIGNED, TRAITS_##T)
#define LEAST(T) ((T)TRAIT(PICK_LEAST, TRAITS_##T))
#define MOST(T) ((T)TRAIT(PICK_MOST, TRAITS_##T))
#define BITS(T) (8 * (int)sizeof(T))

// LANES_n(F, ...) is the list F(0, ...), F(1, ...) and so on. A GPU thread has no vector unit, so
// a vector builtin is its scalar builtin in each lane.
#define LANES_2(F, ...) F(0, __VA_ARGS__), F(1, __VA_ARGS__)
#define LANES_3(F, ...) LANES_2(F, __VA_ARGS__), F(2, __VA_ARGS__)
#define LANES_4(F, ...) LANES_3(F, __VA_ARGS__), F(3, __VA_ARGS__)
#define LANES_8(F, ...) \
    LANES_4(F, __VA_ARGS__), F(4, __VA_ARGS__), F(5, __VA_ARGS__), F(6, __VA_ARGS__), \
    F(7, __VA_ARGS__)
#define LANES_16(F, ...) \
    LANES_8(F, __VA_ARGS__), F(8, __VA_ARGS__), F(9, __VA_ARGS__), F(10, __VA_ARGS__), \
    F(11, __VA_ARGS__), F(12, __VA_ARGS__), F(13, __VA_ARGS__), F(14, __VA_ARGS__), \
    F(15, __VA_ARGS__)

#define CALL_1(i, f) f(x[i])
#define CALL_2(i, f) f(x[i], y[i])
#define CALL_3(i, f) f(x[i], y[i], z[i])
#define MAP_1(N, R, f, X) \
    BUILTIN R##N f(X##N x) { return (R##N)(LANES_##N(CALL_1, f)); }
#define MAP_2(N, R, f, X, Y) \
    BUILTIN R##N f(X##N x, Y##N y) { return (R##N)(LANES_##N(CALL_2, f)); }
#define MAP_3(N, R, f, X, Y, Z) \
    BUILTIN R##N f(X##N x, Y##N y, Z##N z) { return (R##N)(LANES_##N(CALL_3, f)); }

// Define `R f(X x, ...)` as an expression of the scalars x, y and z, then at every vector width.
#define DEFINE_1(R, f, X, value) \
    BUILTIN R f(X x) { return value; } \
    FOR_VECTORS(MAP_1, R, f, X)
#define DEFINE_2(R, f, X, Y, value) \
    BUILTIN R f(X x, Y y) { return value; } \
    FOR_VECTORS(MAP_2, R, f, X, Y)
#define DEFINE_3(R, f, X, Y, Z, value) \
    BUILTIN R f(X x, Y y, Z z) { return value; } \
    FOR_VECTORS(MAP_3, R, f, X, Y, Z)

// The forms in which a scalar stands for a vector of copies.
#define SCALAR_Y(N, T, f, Y) \
    BUILTIN T##N f(T##N x, Y y) { return f(x, (Y##N)y); }
#define SCALAR_YZ(N, T, f) \
    BUILTIN T##N f(T##N x, T y, T z) { return f(x, (T##N)y, (T##N)z); }
#define SCALAR_EDGES(N, T) \
    BUILTIN T##N mix(T##N x, T##N y, T a) { return mix(x, y, (T##N)a); } \
    BUILTIN T##N step(T edge, T##N x) { return step((T##N)edge, x); } \
    BUILTIN T##N smoothstep(T low, T high, T##N x) { return smoothstep((T##N)low, (T##N)high, x); }

#define LIST(...) __VA_ARGS__
// The forms of an atomic function that leave out the scope, or the order too.
#define SHORT_FORMS(R, f, parameters, arguments) \
    BUILTIN R f##_explicit(LIST parameters, memory_order order) \
    { \
        return f##_explicit(LIST arguments, order, memory_scope_device); \
    } \
    BUILTIN R f(LIST parameters) { return f##_explicit(LIST arguments, memory_order_seq_cst); }
