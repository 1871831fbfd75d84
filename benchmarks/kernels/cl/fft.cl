// A transform of 512 complex numbers in each group of 256.
float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

kernel void fft(global const float2 *in, global float2 *out)
{
    local float2 rows[2][512];
    int item = get_local_id(0), start = get_group_id(0) * 512, side = 0;
    rows[0][item] = in[start + item];
    rows[0][item + 256] = in[start + item + 256];
    for (int span = 1; span < 512; span *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = item & (span - 1);
        float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
        float2 a = rows[side][item], b = times(rows[side][item + 256], (float2)(cosine, sine));
        rows[side ^ 1][2 * item - k] = a + b;
        rows[side ^ 1][2 * item - k + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[start + item] = rows[side][item];
    out[start + item + 256] = rows[side][item + 256];
}
