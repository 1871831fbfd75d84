// Each kernel in three forms: with none of these macros in portable OpenCL C, with EXTENSIONS, and
// with inline PTX. All repeat their work on registers, so that memory does not hide it.
#define TURNS 256
#define KERNEL kernel __attribute__((reqd_work_group_size(256, 1, 1))) void
#define ID get_global_id(0)
#define ITEM ((uint)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

#if defined(EXTENSIONS)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_integer_dot_product : enable
#define warp_sum sub_group_reduce_add
#define warp_count sub_group_reduce_add
#define warp_scan sub_group_scan_inclusive_add
uint pair_fma(uint x, uint a, uint b) { return as_uint(fma(as_half2(x), as_half2(a), as_half2(b))); }
int dot_add(uint a, uint b, int sum) { return sum + dot(as_char4(a), as_char4(b)); }

#elif defined(PTX)
float warp_sum(float x)
{
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        float theirs;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(theirs) : "f"(x), "r"(distance));
        x += theirs;
    }
    return x;
}

uint warp_count(uint x)
{
    asm volatile("redux.sync.add.u32 %0, %0, -1;" : "+r"(x));
    return x;
}

uint warp_scan(uint x)
{
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        asm volatile("{ .reg .pred has; .reg .b32 theirs; shfl.sync.up.b32 theirs|has, %0, %1, 0, -1;"
                     " @has add.u32 %0, %0, theirs; }" : "+r"(x) : "r"(distance));
    return x;
}

uint pair_fma(uint x, uint a, uint b)
{
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b));
    return x;
}

int dot_add(uint a, uint b, int sum)
{
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

#else
#define PORTABLE
int dot_add(uint a, uint b, int sum)
{
    int4 p = convert_int4(as_char4(a)), q = convert_int4(as_char4(b));
    return mad24(p.x, q.x, mad24(p.y, q.y, mad24(p.z, q.z, mad24(p.w, q.w, sum))));
}
#endif

#define SUM4(v) ((v).x + (v).y + (v).z + (v).w)

KERNEL float_reduction(global const uint *in, global float *out)
{
    local float4 items[64], parts[2][4];
    float x = in[ID] % 256;
    for (int turn = 0; turn < TURNS; turn++) {
        local float4 *part = parts[turn % 2];
#ifdef PORTABLE
        ((local float *)items)[ITEM] = x;
        SYNC;
        if (ITEM < 16)
            ((local float *)part)[ITEM] = SUM4(items[ITEM] + items[ITEM + 16] + items[ITEM + 32] + items[ITEM + 48]);
        SYNC;
        float4 sums = part[0] + part[1] + part[2] + part[3];
#else
        float sum = warp_sum(x);
        if (ITEM % 32 == 0)
            ((local float *)part)[ITEM / 32] = sum;
        SYNC;
        float4 sums = part[0] + part[1];
#endif
        x = x * 0.999f + SUM4(sums) * 0x1p-20f;
    }
    out[ID] = x;
}

KERNEL integer_reduction(global const uint *in, global uint *out)
{
    local uint4 items[64], parts[2][4];
    uint x = in[ID];
    for (int turn = 0; turn < TURNS; turn++) {
        local uint4 *part = parts[turn % 2];
#ifdef PORTABLE
        ((local uint *)items)[ITEM] = x;
        SYNC;
        if (ITEM < 16)
            ((local uint *)part)[ITEM] = SUM4(items[ITEM] + items[ITEM + 16] + items[ITEM + 32] + items[ITEM + 48]);
        SYNC;
        uint4 sums = part[0] + part[1] + part[2] + part[3];
#else
        uint sum = warp_count(x);
        if (ITEM % 32 == 0)
            ((local uint *)part)[ITEM / 32] = sum;
        SYNC;
        uint4 sums = part[0] + part[1];
#endif
        x = x * 3 ^ SUM4(sums);
    }
    out[ID] = x;
}

KERNEL scan(global const uint *in, global uint *out)
{
    local uint items[2][256];
    uint x = in[ID];
    for (int turn = 0; turn < TURNS; turn++) {
#ifdef PORTABLE
        // Four rounds, in each of which a work-item adds up three others.
        for (uint reach = 1, side = 0; reach < 256; reach *= 4, side ^= 1) {
            items[side][ITEM] = x;
            SYNC;
            for (uint back = reach; back < 4 * reach; back += reach)
                x += ITEM >= back ? items[side][ITEM - back] : 0;
        }
#else
        local uint *totals = items[turn % 2];
        x = warp_scan(x);
        if (ITEM % 32 == 31)
            totals[ITEM / 32] = x;
        SYNC;
        x += warp_count(ITEM % 32 < ITEM / 32 ? totals[ITEM % 32] : 0);
#endif
        x ^= turn;
    }
    out[ID] = x;
}

// Without halves, the best is to compute in float and round once.
KERNEL halves(global const uint *in, global float *out)
{
    uint a = 0x38003800 | (in[ID] & 0x00ff00ff), b = 0x3c003c00 | (in[ID] >> 8 & 0x00ff00ff);
    float total = 0;
#ifdef PORTABLE
    float2 x[8], wide_a = vload_half2(0, (half *)&a), wide_b = vload_half2(0, (half *)&b);
#define STEP(x) x = fma(x, wide_a, wide_b)
#define START(i) (float2)(i)
#define WIDE(x) x
#else
    uint x[8];
#define STEP(x) x = pair_fma(x, a, b)
#define START(i) (0x10001u * (0x3c00 + i))
#define WIDE(x) vload_half2(0, (half *)&x)
#endif
    for (int i = 0; i < 8; i++)
        x[i] = START(i);
#pragma unroll 16
    for (int turn = 0; turn < 4 * TURNS; turn++)
        for (int i = 0; i < 8; i++)
            STEP(x[i]);
    for (int i = 0; i < 8; i++)
        total += WIDE(x[i]).x + WIDE(x[i]).y;
    out[ID] = total;
}

// A tile of a matrix product, whose operands change with every turn.
KERNEL dot_products(global const uint *in, global uint *out)
{
    uint a[4], b[4], result = 0;
    int sums[16] = {0};
    for (int i = 0; i < 4; i++)
        a[i] = in[ID] * (2 * i + 1), b[i] = in[ID] * (2 * i + 9);
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < 16; i++)
            sums[i] = dot_add(a[i / 4], b[i % 4], sums[i]);
        for (int i = 0; i < 4; i++)
            a[i] += b[i], b[i] ^= a[i];
    }
    for (int i = 0; i < 16; i++)
        result ^= sums[i];
    out[ID] = result;
}
