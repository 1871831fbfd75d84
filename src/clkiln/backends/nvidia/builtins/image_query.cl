// Image queries.
#include "image.h"

#define QUERY(R, name, Image, kind) \
    BUILTIN R get_image_##name(Image image) { return kind##_##name(HANDLE(image)); }
#define QUERIES_1D(Image, kind) \
    QUERY(int, width, Image, kind) \
    QUERY(int, channel_order, Image, kind) \
    QUERY(int, channel_data_type, Image, kind)
#define QUERIES_2D(Image, kind) \
    QUERIES_1D(Image, kind) \
    QUERY(int, height, Image, kind) \
    BUILTIN int2 get_image_dim(Image image) \
    { \
        return (int2)(get_image_width(image), get_image_height(image)); \
    }
#define QUERIES_3D(Image, kind) \
    QUERIES_1D(Image, kind) \
    QUERY(int, height, Image, kind) \
    QUERY(int, depth, Image, kind) \
    BUILTIN int4 get_image_dim(Image image) \
    { \
        return (int4)(get_image_width(image), get_image_height(image), get_image_depth(image), 0); \
    }
#define ARRAY(queries, Image, kind) queries(Image, kind) QUERY(size_t, array_size, Image, kind)

#define QUERIES(access, kind, buffer_kind) \
    QUERIES_1D(access image1d_t, kind) \
    QUERIES_1D(access image1d_buffer_t, buffer_kind) \
    QUERIES_2D(access image2d_t, kind) \
    QUERIES_2D(access image2d_depth_t, kind) \
    QUERIES_3D(access image3d_t, kind) \
    ARRAY(QUERIES_1D, access image1d_array_t, kind) \
    ARRAY(QUERIES_2D, access image2d_array_t, kind) \
    ARRAY(QUERIES_2D, access image2d_array_depth_t, kind)

QUERIES(read_only, texture, texture)
QUERIES(write_only, surface, buffer)
QUERIES(read_write, surface, buffer)
