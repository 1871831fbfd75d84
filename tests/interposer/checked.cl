/* The kernels of checked.c. Built with -DWRONG, some compute something else. */
#ifdef WRONG
#define OTHER(right, wrong) (wrong)
#else
#define OTHER(right, wrong) (right)
#endif

/* One element is wrong, and only if the first two arguments share their memory. */
kernel void shared(global int *a, global int *b, global int *unused, local int *room, int added) {
    int maybe;
    if (added) maybe = added;
    *room = maybe;
    a[1] = 7;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    b[0] += *room + OTHER(0, b[1] == 7);
}

/* Its bytes are floats, which differ by rounding, and by more if `much`. */
kernel void reals(global uchar *bytes, int much) {
    global float *x = (global float *)bytes + get_global_id(0);
    *x = (*x + get_global_id(0)) * OTHER(0.3f, much && get_global_id(0) == 9 ? 0.31f : 0.3000001f);
}

/* All that is left of a product is its rounding. If `much`, one keeps a thousandth. */
typedef float real;
kernel void cancels(global const real *x, global real *left, int much) {
    const size_t i = get_global_id(0);
    const volatile real product = x[i] * x[i + 1];
    left[i] = OTHER(product - x[i + 64], fma(x[i], x[i + 1], -x[i + 64]));
    if (much && i == 9) left[i] += OTHER(0, product / 1000);
}

kernel void paints(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
    const int2 at = {get_global_id(0), 1};
    write_imagef(to, at, read_imagef(from, how, at) + OTHER(1, at.x == 2 ? 2 : 1));
}

/* On a CPU it can count its own runs, at an address that is no argument's memory. */
kernel void races(global int *out, ulong runs, int much) {
    for (int i = 0; i < 4; i++) out[2 + atomic_inc(out)] = OTHER(i, 3 - i);
    if (runs) out[1] = ++*(global int *)runs + OTHER(0, 1000 * much);
}

void say(int number) { printf("printed %d\n", number); }
kernel void prints(global int *out) { say(++*out); }

#if __OPENCL_C_VERSION__ >= 200
global int launches;
kernel void counts(global int *out) { *out = ++launches; }
#endif
