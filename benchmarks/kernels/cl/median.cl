// The median of 25 neighbours, by sorting a private array.
kernel void median(global const float *in, global float *out, int stride)
{
    float window[25];
    size_t count = get_global_size(0);
    for (int i = 0; i < 25; i++)
        window[i] = in[min(get_global_id(0) + i / 5 * stride + i % 5, count - 1)];
    for (int i = 0; i < 13; i++)
        for (int j = i + 1; j < 25; j++)
            if (window[j] < window[i]) {
                float other = window[i];
                window[i] = window[j];
                window[j] = other;
            }
    out[get_global_id(0)] = window[12];
}
