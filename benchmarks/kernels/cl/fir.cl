// A filter with taps in constant memory, from half-precision samples to saturated shorts.
// The taps are multiples of 1/4 and the samples are integers, so every sum is exact.
kernel void fir(global const half *in, constant float *taps, global short4 *out, int length)
{
    size_t i = get_global_id(0);
    float4 sum = 0;
    for (int tap = 0; tap < length; tap++)
        sum += taps[tap] * vload_half4(i + tap, in);
    out[i] = convert_short4_sat_rte(sum);
}
