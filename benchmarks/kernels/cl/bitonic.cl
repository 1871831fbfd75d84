// Sorts each run of 512 keys in local memory.
kernel void bitonic(global const uint *in, global uint *out)
{
    local uint keys[512];
    uint item = get_local_id(0);
    vstore2(vload2(get_global_id(0), in), item, keys);
    for (uint run = 2; run <= 512; run *= 2)
        for (uint step = run / 2; step > 0; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint low = 2 * item - (item & (step - 1));
            uint a = keys[low], b = keys[low + step];
            bool rising = (low & run) == 0;
            keys[low] = rising ? min(a, b) : max(a, b);
            keys[low + step] = rising ? max(a, b) : min(a, b);
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore2(vload2(item, keys), get_global_id(0), out);
}
