// options: -O1
// A 64-bit atomic on local memory is all that a loop does.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

kernel void k(global int *out) {
    local long total;
    int g = get_global_id(0);
    long value = out[g] + g;
    if (get_local_id(0) == 0)
        total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma nounroll
    for (int i = 0; i < 3; i++)
        atom_add(&total, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = total;
}
