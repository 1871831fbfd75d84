// An edge-preserving blur on images.
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void bilateral(read_only image2d_t in, write_only image2d_t out, int radius)
{
    int2 here = (int2)(get_global_id(0), get_global_id(1));
    float4 centre = read_imagef(in, edge, here), sum = 0;
    float total = 0;
    for (int y = -radius; y <= radius; y++)
        for (int x = -radius; x <= radius; x++) {
            float4 pixel = read_imagef(in, edge, here + (int2)(x, y));
            float weight = native_exp(-0.1f * (x * x + y * y) - 4 * fast_distance(pixel, centre));
            sum += weight * pixel;
            total += weight;
        }
    write_imagef(out, here, sum / total);
}
