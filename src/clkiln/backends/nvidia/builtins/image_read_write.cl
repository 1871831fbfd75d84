// Reads of read-write images. The surface unit loads raw bytes, so they are decoded here.
#include "image.h"
#include "machine.h"

HELPER int channel_bytes(int type)
{
    switch (type) {
    case CLK_SNORM_INT8: case CLK_UNORM_INT8: case CLK_SIGNED_INT8: case CLK_UNSIGNED_INT8:
        return 1;
    case CLK_FLOAT: case CLK_SIGNED_INT32: case CLK_UNSIGNED_INT32:
        return 4;
    default:
        return 2;
    }
}

HELPER int channel_count(int order)
{
    switch (order) {
    case CLK_R: case CLK_A: case CLK_INTENSITY: case CLK_LUMINANCE: case CLK_DEPTH:
        return 1;
    case CLK_RG: case CLK_RA:
        return 2;
    default:
        return 4;
    }
}

HELPER uint4 split(uint4 raw, int type)
{
    int bytes = channel_bytes(type);
    return bytes == 1 ? convert_uint4(as_uchar4(raw.x))
         : bytes == 2 ? convert_uint4(as_ushort4(raw.xy)) : raw;
}

HELPER int4 sign_extended(uint4 channels, int type)
{
    int spare = 32 - 8 * channel_bytes(type);
    return as_int4(channels << spare) >> spare;
}

HELPER float4 to_floats(uint4 v, int type)
{
    float most = (1u << 8 * channel_bytes(type)) - 1;
    switch (type) {
    case CLK_UNORM_INT8: case CLK_UNORM_INT16:
        return convert_float4(v) * (1 / most);
    case CLK_SNORM_INT8: case CLK_SNORM_INT16:
        return fmax(convert_float4(sign_extended(v, type)) * (2 / (most - 1)), -1);
    case CLK_HALF_FLOAT:
        return (float4)(__half_to_float(v.x), __half_to_float(v.y), __half_to_float(v.z),
                        __half_to_float(v.w));
    default:
        return as_float4(v);
    }
}

#define IN_COLOR_ORDER(T) \
    HELPER T##4 in_color_order(T##4 v, int order) \
    { \
        switch (order) { \
        case CLK_R: case CLK_DEPTH: return (T##4)(v.x, 0, 0, 1); \
        case CLK_A: return (T##4)(0, 0, 0, v.x); \
        case CLK_RG: return (T##4)(v.xy, 0, 1); \
        case CLK_RA: return (T##4)(v.x, 0, 0, v.y); \
        case CLK_BGRA: return v.zyxw; \
        case CLK_ARGB: return v.yzwx; \
        case CLK_INTENSITY: return v.xxxx; \
        case CLK_LUMINANCE: return (T##4)(v.xxx, 1); \
        default: return v; \
        } \
    }

IN_COLOR_ORDER(float)
IN_COLOR_ORDER(int)
IN_COLOR_ORDER(uint)

// load_SHAPE(surface, bytes per pixel, ...) takes its x in bytes.
struct two { uint x, y; };
struct four { uint x, y, z, w; };
#define DECLARE_LOAD(R, shape, name, size, ...) \
    __attribute__((nomerge)) R load_##shape##_##size(ulong, __VA_ARGS__) \
        INTRINSIC("suld." name "." #size ".trap");
#define LIST(...) __VA_ARGS__
#define LOAD(shape, name, parameters, ...) \
    DECLARE_LOAD(ushort, shape, name, i8, LIST parameters) \
    DECLARE_LOAD(ushort, shape, name, i16, LIST parameters) \
    DECLARE_LOAD(uint, shape, name, i32, LIST parameters) \
    DECLARE_LOAD(struct two, shape, name, v2i32, LIST parameters) \
    DECLARE_LOAD(struct four, shape, name, v4i32, LIST parameters) \
    HELPER uint4 load_##shape(ulong surface, int bytes, LIST parameters) \
    { \
        if (bytes == 16) { \
            struct four v = load_##shape##_v4i32(surface, __VA_ARGS__); \
            return (uint4)(v.x, v.y, v.z, v.w); \
        } \
        if (bytes == 8) { \
            struct two v = load_##shape##_v2i32(surface, __VA_ARGS__); \
            return (uint4)(v.x, v.y, 0, 0); \
        } \
        return bytes == 4 ? load_##shape##_i32(surface, __VA_ARGS__) \
             : bytes == 2 ? load_##shape##_i16(surface, __VA_ARGS__) \
                          : load_##shape##_i8(surface, __VA_ARGS__); \
    }

LOAD(1d, "1d", (int x), x)
LOAD(1d_array, "1d.array", (int layer, int x), layer, x)
LOAD(2d, "2d", (int x, int y), x, y)
LOAD(2d_array, "2d.array", (int layer, int x, int y), layer, x, y)
LOAD(3d, "3d", (int x, int y, int z), x, y, z)

#define LOAD_FROM_BUFFER(size, destination, ...) \
    __asm volatile("suld.b.1d_buffer." size ".trap " destination \
                   : __VA_ARGS__ : "l"(surface), "r"(at) : "memory")

HELPER uint4 load_buffer(ulong surface, int bytes, int at)
{
    uint x, y = 0, z = 0, w = 0;
    if (bytes == 16)
        LOAD_FROM_BUFFER("v4.b32", "{%0, %1, %2, %3}, [%4, {%5}];", "=r"(x), "=r"(y), "=r"(z), "=r"(w));
    else if (bytes == 8)
        LOAD_FROM_BUFFER("v2.b32", "{%0, %1}, [%2, {%3}];", "=r"(x), "=r"(y));
    else if (bytes == 4)
        LOAD_FROM_BUFFER("b32", "{%0}, [%1, {%2}];", "=r"(x));
    else if (bytes == 2)
        LOAD_FROM_BUFFER("b16", "{%0}, [%1, {%2}];", "=r"(x));
    else
        LOAD_FROM_BUFFER("b8", "{%0}, [%1, {%2}];", "=r"(x));
    return (uint4)(x, y, z, w);
}

#define READ(R, f, decoded, components, Image, Coordinate, shape, ...) \
    BUILTIN R f(read_write Image image, Coordinate c) \
    { \
        int type = get_image_channel_data_type(image), order = get_image_channel_order(image); \
        int bytes = channel_bytes(type) * channel_count(order); \
        uint4 v = split(load_##shape(HANDLE(image), bytes, __VA_ARGS__), type); \
        return in_color_order(decoded, order).components; \
    }
#define READS(...) \
    READ(float4, read_imagef, to_floats(v, type), xyzw, __VA_ARGS__) \
    READ(int4, read_imagei, sign_extended(v, type), xyzw, __VA_ARGS__) \
    READ(uint4, read_imageui, v, xyzw, __VA_ARGS__)
#define READ_DEPTH(...) READ(float, read_imagef, to_floats(v, type), x, __VA_ARGS__)

READS(image1d_t, int, 1d, c * bytes)
READS(image1d_buffer_t, int, buffer, c * bytes)
READS(image1d_array_t, int2, 1d_array, c.y, c.x * bytes)
READS(image2d_t, int2, 2d, c.x * bytes, c.y)
READS(image2d_array_t, int4, 2d_array, c.z, c.x * bytes, c.y)
READS(image3d_t, int4, 3d, c.x * bytes, c.y, c.z)
READ_DEPTH(image2d_depth_t, int2, 2d, c.x * bytes, c.y)
READ_DEPTH(image2d_array_depth_t, int4, 2d_array, c.z, c.x * bytes, c.y)
