// Reads of read-only images, through the texture unit.
#include "image.h"

// The hardware clamps a layer from above only.
HELPER int layer(int index) { return max(index, 0); }
HELPER int layer(float index) { return convert_uint_sat_rte(index); }

#define NO_SAMPLER (CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST)

// tex_SHAPE(texture, sampler, ...) for texels of type T and coordinates of type C.
#define DECLARE_TEX(T, texel, C, coordinate, shape, name, ...) \
    READING __attribute__((overloadable)) struct T##_texel \
    tex_##shape##_##T(ulong, ulong, __VA_ARGS__) INTRINSIC("tex." name ".v4" texel "." coordinate);
#define DECLARE_SHAPES(T, texel, C, coordinate) \
    DECLARE_TEX(T, texel, C, coordinate, 1d, "1d", C) \
    DECLARE_TEX(T, texel, C, coordinate, 1d_array, "1d.array", int, C) \
    DECLARE_TEX(T, texel, C, coordinate, 2d, "2d", C, C) \
    DECLARE_TEX(T, texel, C, coordinate, 2d_array, "2d.array", int, C, C) \
    DECLARE_TEX(T, texel, C, coordinate, 3d, "3d", C, C, C)

#define SAMPLED(R, T, f, Image, Coordinate, shape, ...) \
    BUILTIN R f(read_only Image image, sampler_t sampler, Coordinate c) \
    { \
        return to_##R(tex_##shape##_##T(HANDLE(image), HANDLE(sampler), __VA_ARGS__)); \
    }
#define READ(R, T, f, Image, N, shape, ...) \
    SAMPLED(R, T, f, Image, int##N, shape, __VA_ARGS__) \
    SAMPLED(R, T, f, Image, float##N, shape, __VA_ARGS__) \
    BUILTIN R f(read_only Image image, int##N c) { return f(image, NO_SAMPLER, c); }

// In one dimension, integer coordinates select the fetch from a buffer.
#define READS(T, texel, f) \
    struct T##_texel { T x, y, z, w; }; \
    HELPER T##4 to_##T##4(struct T##_texel t) { return (T##4)(t.x, t.y, t.z, t.w); } \
    DECLARE_SHAPES(T, texel, int, "s32") \
    DECLARE_SHAPES(T, texel, float, "f32") \
    READ(T##4, T, f, image1d_t, , 1d, (float)c) \
    READ(T##4, T, f, image1d_array_t, 2, 1d_array, layer(c.y), c.x) \
    READ(T##4, T, f, image2d_t, 2, 2d, c.x, c.y) \
    READ(T##4, T, f, image2d_array_t, 4, 2d_array, layer(c.z), c.x, c.y) \
    READ(T##4, T, f, image3d_t, 4, 3d, c.x, c.y, c.z) \
    BUILTIN T##4 f(read_only image1d_buffer_t image, int c) \
    { \
        const sampler_t sampler = NO_SAMPLER; \
        return to_##T##4(tex_1d_##T(HANDLE(image), HANDLE(sampler), c)); \
    }

READS(float, "f32", read_imagef)
READS(int, "s32", read_imagei)
READS(uint, "u32", read_imageui)

HELPER float to_float(struct float_texel t) { return t.x; }

READ(float, float, read_imagef, image2d_depth_t, 2, 2d, c.x, c.y)
READ(float, float, read_imagef, image2d_array_depth_t, 4, 2d_array, layer(c.z), c.x, c.y)
