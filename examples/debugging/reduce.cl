// Sums each work-group's values. With -DRACE, a barrier is missing.
__kernel void reduce(__global const int *in, __global int *sums, __local int *partial)
{
    int lid = get_local_id(0);
    int mine = in[get_global_id(0)];
    partial[lid] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        if (lid < stride)
            partial[lid] += partial[lid + stride];
#ifndef RACE
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (lid == 0)
        sums[get_group_id(0)] = partial[0];
}
