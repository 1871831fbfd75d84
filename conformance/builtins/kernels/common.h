// Each work-item has 32 results. `in` has random bits, and `scratch` is zero.
#define TEST(name) \
    kernel void name(global long *out, global const long *in, global long *scratch)
#define LINEAR(id, size) ((id(2) * size(1) + id(1)) * size(0) + id(0))
#define LOCAL_ID LINEAR(get_local_id, get_local_size)
#define GROUP_ID LINEAR(get_group_id, get_num_groups)
#define GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
#define ID (GROUP_ID * GROUP_SIZE + LOCAL_ID)
#define BEGIN out += ID * 32;
#define PUT(value) *out++ = (value);
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
