// options: -cl-std=CL3.0
int __attribute__((overloadable)) twice(int value) { return 2 * value; }

kernel void k(global int *out) {
    local atomic_int slots[16];
    int g = get_global_id(0), l = get_local_id(0), expected = g;
    global atomic_int *own = (global atomic_int *)out + g;
    atomic_store(slots + l, g);
    atomic_compare_exchange_strong(slots + l, &expected, twice(g));
    atomic_fetch_add_explicit(own, atomic_load(slots + l) + 1, memory_order_relaxed);
}
