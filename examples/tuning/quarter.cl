// Estimates pi: counts the points of a low-discrepancy sequence that fall in a quarter circle.

// OpenCL C has no builtin for this, though GPUs do it in one instruction.
uint reverse_bits(uint value)
{
    uint reversed = 0;
    for (uint bit = 1u << 31; value; value >>= 1, bit >>= 1)
        if (value & 1)
            reversed |= bit;
    return reversed;
}

kernel void quarter(global uint *hits, uint points)
{
    uint first = get_global_id(0) * points, inside = 0;
    #pragma unroll 1
    for (uint index = first; index < first + points; index++) {
        uint x = reverse_bits(index) >> 17;
        uint y = index * 2654435769u >> 17;
        inside += x * x + y * y < 1u << 30;
    }
    hits[get_global_id(0)] = inside;
}
