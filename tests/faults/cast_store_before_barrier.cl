typedef union { int whole; short part; } Either;
typedef struct { int first; } Box;

kernel void k(global int *out) {
    int g = get_global_id(0);
    char3 three = (char3)((char)g);
    Either either;
    either.part = g;
    Box box = *(global Box *)(out + g), copy;
    box.first = g;
    copy = box;
    int from_vector = three.zx.x, from_union = either.part, from_copy = *(int *)&copy;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = from_vector + 100 * from_union + 10000 * from_copy;
}
