// Rounds of add, rotate, xor and select on 32-bit words.
kernel void hash32(global const uint *in, global uint *out, int rounds)
{
    uint a = in[get_global_id(0)], b = get_global_id(0), c = 0x9e3779b9u, d = ~a;
    for (int i = 0; i < rounds; i++) {
        a += b; d = rotate(d ^ a, 16u);
        c += d; b = rotate(b ^ c, 12u);
        a += bitselect(b, c, d); d = rotate(d ^ a, 8u);
        c += mul_hi(d, 0x85ebca6bu); b = rotate(b ^ c, a);
    }
    out[get_global_id(0)] = a ^ b ^ c ^ d;
}
