typedef struct { char tag; long wide; short list[3]; float gain; } record;
constant int table[4] = {1, 20, 300, 4000};

kernel void values(global long *out, char a, record r, uchar b, float3 c, short d, char3 e,
                   double16 f, char2 g, uchar16 h, ushort3 j, long k, constant int *m)
{
    long all[] = {a, r.tag, r.wide, r.list[out[0]], b, as_int(c.z), d, e.z, as_long(f.sf), g.y, h.sd,
                  j.z, k, m[1] + table[out[0] + 1], as_int(r.gain)};
    for (int i = 0; i < 15; i++)
        out[i] = all[i];
}

kernel void locals(global long *out, local char *a, local double16 *b, local void *c, local int *d)
{
    local short own[9];
    int i = out[0];
    own[i] = 1, a[i] = 2, b[i] = 3, ((local char *)c)[i] = 4, d[i] = 5;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = own[0], out[1] = a[0], out[2] = b[0].s7, out[3] = *(local char *)c, out[4] = d[0];
    out[5] = (size_t)b % sizeof *b;
}

kernel void stack(global int *out)
{
    int list[100];
    for (int i = 0; i < 100; i++)
        list[i] = out[i];
    out[0] = list[out[1]];
}

kernel void nothing(void) {}
__attribute__((reqd_work_group_size(16, 2, 1))) kernel void required(global int *out) { *out = 1; }
__attribute__((work_group_size_hint(8, 1, 2))) kernel void hinted(global int *out) { *out = 2; }
__attribute__((vec_type_hint(float4))) kernel void vector_hint(global int *out) { *out = 3; }
__attribute__((vec_type_hint(uchar), work_group_size_hint(4, 1, 1), reqd_work_group_size(4, 1, 1)))
kernel void all_three(global int *out) { hinted(out); }
