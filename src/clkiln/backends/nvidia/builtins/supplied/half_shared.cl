// cl_khr_fp16: images, and the functions of a whole work-group.
#include "half.h"

#define IMAGE(Image, N) \
    BUILTIN half4 read_imageh(read_only Image image, int##N c) { return narrow(read_imagef(image, c)); } \
    BUILTIN half4 read_imageh(read_write Image image, int##N c) { return narrow(read_imagef(image, c)); } \
    BUILTIN void write_imageh(write_only Image image, int##N c, half4 x) { write_imagef(image, c, wide(x)); } \
    BUILTIN void write_imageh(read_write Image image, int##N c, half4 x) { write_imagef(image, c, wide(x)); }
#define SAMPLED(Image, Coordinate) \
    BUILTIN half4 read_imageh(read_only Image image, sampler_t sampler, Coordinate c) \
    { \
        return narrow(read_imagef(image, sampler, c)); \
    }
#define TEXTURE(Image, N) IMAGE(Image, N) SAMPLED(Image, int##N) SAMPLED(Image, float##N)

IMAGE(image1d_buffer_t, )
TEXTURE(image1d_t, ) TEXTURE(image1d_array_t, 2) TEXTURE(image2d_t, 2)
TEXTURE(image2d_array_t, 4) TEXTURE(image3d_t, 4)

#define WIDENED(f) BUILTIN half work_group_##f(half x) { return work_group_##f(wide(x)); }
#define OPERATION(op) WIDENED(reduce_##op) WIDENED(scan_inclusive_##op) WIDENED(scan_exclusive_##op)

OPERATION(add) OPERATION(min) OPERATION(max)

BUILTIN half work_group_broadcast(half value, size_t x, size_t y, size_t z)
{
    return work_group_broadcast(wide(value), x, y, z);
}

BUILTIN half work_group_broadcast(half value, size_t x, size_t y)
{
    return work_group_broadcast(value, x, y, 0);
}

BUILTIN half work_group_broadcast(half value, size_t x) { return work_group_broadcast(value, x, 0); }

#undef FOR_TYPES
#define FOR_TYPES(M, ...) M(half, __VA_ARGS__)
#include "async_copy.cl"
