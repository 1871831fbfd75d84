// A square filter on 8-bit pixels, with its weights in constant memory.
kernel void convolution(global const uchar4 *in, constant float *weights, global uchar4 *out,
                        int width, int height, int radius)
{
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int j = -radius; j <= radius; j++)
        for (int i = -radius; i <= radius; i++) {
            int u = x + i, v = y + j;
            if (u >= 0 && u < width && v >= 0 && v < height)
                sum += convert_float4(in[v * width + u]) *
                       weights[(j + radius) * (2 * radius + 1) + i + radius];
        }
    out[y * width + x] = convert_uchar4_sat(sum);
}
