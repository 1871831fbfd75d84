// Counts bytes with local atomics, then adds each group's counts with global ones.
kernel void histogram(global const uchar4 *in, global uint *bins, uint count)
{
    local uint counts[256];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
        uchar4 bytes = in[i];
        atomic_inc(counts + bytes.x);
        atomic_inc(counts + bytes.y);
        atomic_inc(counts + bytes.z);
        atomic_inc(counts + bytes.w);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(bins + get_local_id(0), counts[get_local_id(0)]);
}
