// Clang's own builtins and attributes, which drivers built on it take.
__attribute__((annotate("x"), used)) int twice(int x) { return 2 * x; }
int doubled(int) __attribute__((alias("twice")));

kernel void k(global int *out) {
    int g __attribute__((annotate("y"))) = get_global_id(0), x = g + out[g];
    __builtin_prefetch(out);
    int likely = __builtin_expect_with_probability(x > 3, 1, 0.9);
    out[g] = doubled(x) + likely + (int)__builtin_ldexpf(x, 2) + (int)(__builtin_exp2f(x & 3) + 0.5f);
}
