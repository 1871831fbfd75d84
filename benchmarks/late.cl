// The ways in which applications use a number from -D.
#define X ((int)get_global_id(0))
#define KERNEL(name) kernel void name(global const float *in, global float *out)

KERNEL(stride)
{
    int x = X & 4095, y = clamp(X >> 12, 1, HEIGHT - 2), at = y * WIDTH + x;
    out[X] = in[at - WIDTH] + in[at] + in[at + WIDTH];
}

KERNEL(bound) { out[X] = X < WIDTH * (HEIGHT - 1) ? in[X] : 0; }

KERNEL(coefficient)
{
    float value = in[X];
    for (int i = 0; i < 256; i++)
        value = value * GAIN + 0.25f;
    out[X] = value;
}

KERNEL(division)
{
    uint value = as_uint(in[X]);
    for (int i = 0; i < 32; i++)
        value = value * 747796405u + value % BINS;
    out[X] = value % BINS;
}

KERNEL(loop)
{
    float sum = 0;
    for (int tap = 0; tap < TAPS; tap++)
        sum += in[X + tap] * (tap + 1);
    out[X] = sum;
}
