// Full-precision float functions.
kernel void transcendental(global const float *in, global float *out, int rounds)
{
    float x = in[get_global_id(0)] + 0.5f, sum = 0;
    for (int i = 0; i < rounds; i++, x += 0.125f)
        sum += exp(-x) * sin(3 * x) + log(x) * cos(x) + pow(x, 1.3f) + atan2(x, 2.0f) / sqrt(x);
    out[get_global_id(0)] = sum;
}
