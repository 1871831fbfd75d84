#include "common.h"

#define ASK(d) \
    PUT(get_global_id(d)) PUT(get_local_id(d)) PUT(get_group_id(d)) PUT(get_global_size(d)) \
    PUT(get_local_size(d)) PUT(get_num_groups(d)) PUT(get_global_offset(d)) \
    PUT(get_enqueued_local_size(d))

TEST(constant_dimensions) { BEGIN ASK(0) ASK(1) ASK(2) ASK(3) }
TEST(variable_dimension) { BEGIN ASK(in[ID] & 3) }
TEST(linear_ids) { BEGIN PUT(get_work_dim()) PUT(get_global_linear_id()) PUT(get_local_linear_id()) }

TEST(barriers)
{
    BEGIN
    local long values[1024];
    values[LOCAL_ID] = in[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    long next = values[(LOCAL_ID + 33) % GROUP_SIZE];
    work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_scope_device);
    values[LOCAL_ID] = next;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    read_mem_fence(CLK_GLOBAL_MEM_FENCE);
    write_mem_fence(CLK_GLOBAL_MEM_FENCE);
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    PUT(values[GROUP_SIZE - 1 - LOCAL_ID])
}

global long counter = 40;

void bump(long *p) { *p += 7; }

TEST(address_spaces)
{
    BEGIN
    local long values[1024];
    long mine = 1;
    values[LOCAL_ID] = 2;
    out[30] = 3;
    long *p = ID % 4 == 0 ? &mine : ID % 4 == 1 ? (long *)&values[LOCAL_ID] : (long *)&out[30];
    bump(p);
    PUT(mine) PUT(values[LOCAL_ID]) PUT(counter)
    PUT(to_private(p) != 0) PUT(to_local(p) != 0) PUT(to_global(p) != 0) PUT(get_fence(p))
    PUT(to_local(p) ? *(local long *)to_local(p) : to_global(p) ? *(global long *)to_global(p) : 0)
}

TEST(inline_ptx)
{
    BEGIN
    uint lane, reversed;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    asm volatile("{ .reg .b32 t; brev.b32 t, %1; not.b32 %0, t; }" : "=r"(reversed) : "r"((uint)in[ID]));
    PUT(lane) PUT(reversed)
}

// The driver's compiler does not reorder accesses of different types, and programs rely on it.
TEST(type_punning)
{
    BEGIN
    global float *f = (global float *)out + (in[ID] & 1);
    global int *i = (global int *)out + (in[ID] >> 1 & 1);
    *i = 1;
    *f = 2;
    out[1] = *i;
}
