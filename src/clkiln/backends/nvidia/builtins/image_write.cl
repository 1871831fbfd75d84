// Image writes. The surface unit converts each channel to the image's data type, but stores the
// channels in the order given.
#include "image.h"

HELPER uint4 in_memory_order(uint4 v, int order)
{
    uint reordered = 1 << (CLK_A - CLK_R) | 1 << (CLK_RA - CLK_R) | 1 << (CLK_BGRA - CLK_R)
                     | 1 << (CLK_ARGB - CLK_R);
    if (__builtin_expect(!(reordered >> (order - CLK_R) & 1), true))
        return v;
    return order == CLK_RA ? v.xwzw : order == CLK_BGRA ? v.zyxw : v.wxyz;
}

#define DECLARE_STORE(shape, name, ...) \
    __attribute__((nomerge)) void store_##shape(ulong, __VA_ARGS__, uint, uint, uint, uint) \
        INTRINSIC("sust.p." name ".v4i32.trap");

DECLARE_STORE(1d, "1d", int)
DECLARE_STORE(1d_array, "1d.array", int, int)
DECLARE_STORE(2d, "2d", int, int)
DECLARE_STORE(2d_array, "2d.array", int, int, int)
DECLARE_STORE(3d, "3d", int, int, int)

HELPER void store_buffer(ulong surface, int at, uint x, uint y, uint z, uint w)
{
    __asm volatile("sust.p.1d_buffer.v4.b32.trap [%0, {%1}], {%2, %3, %4, %5};"
                   :: "l"(surface), "r"(at), "r"(x), "r"(y), "r"(z), "r"(w) : "memory");
}

#define WRITE(T, f, Image, Coordinate, shape, ...) \
    BUILTIN void f(Image image, Coordinate c, T##4 color) \
    { \
        uint4 v = in_memory_order(as_uint4(color), get_image_channel_order(image)); \
        store_##shape(HANDLE(image), __VA_ARGS__, v.x, v.y, v.z, v.w); \
    }
#define WRITES(access, T, f) \
    WRITE(T, f, access image1d_t, int, 1d, c) \
    WRITE(T, f, access image1d_buffer_t, int, buffer, c) \
    WRITE(T, f, access image1d_array_t, int2, 1d_array, c.y, c.x) \
    WRITE(T, f, access image2d_t, int2, 2d, c.x, c.y) \
    WRITE(T, f, access image2d_array_t, int4, 2d_array, c.z, c.x, c.y) \
    WRITE(T, f, access image3d_t, int4, 3d, c.x, c.y, c.z)
#define WRITE_DEPTH(Image, Coordinate, shape, ...) \
    BUILTIN void write_imagef(Image image, Coordinate c, float depth) \
    { \
        store_##shape(HANDLE(image), __VA_ARGS__, as_uint(depth), 0, 0, 0); \
    }
#define ALL_WRITES(access) \
    WRITES(access, float, write_imagef) \
    WRITES(access, int, write_imagei) \
    WRITES(access, uint, write_imageui) \
    WRITE_DEPTH(access image2d_depth_t, int2, 2d, c.x, c.y) \
    WRITE_DEPTH(access image2d_array_depth_t, int4, 2d_array, c.z, c.x, c.y)

ALL_WRITES(write_only)
ALL_WRITES(read_write)
