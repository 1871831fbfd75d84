// 64-bit multiplies, shifts and bit counts, with a remainder by a value known only at run time.
kernel void hash64(global ulong *out, ulong modulus, int rounds)
{
    ulong state = get_global_id(0), sum = 0;
    for (int i = 0; i < rounds; i++) {
        state = state * 0x5851f42d4c957f2dul + 1;
        ulong mixed = mul_hi(state ^ state >> 29, 0xbf58476d1ce4e5b9ul) ^ rotate(state, 23ul);
        sum += mixed % modulus + popcount(mixed) + clz(mixed);
    }
    out[get_global_id(0)] = sum;
}
