// Runs NVIDIA's IR on this CPU, one thread after the other. Each row of groups is a launch of its
// own, as where the driver cuts a range up.
static unsigned tid[3], ntid[3], ctaid[3], envreg[10];

#define AXES(r) READ(r##_x, r[0]) READ(r##_y, r[1]) READ(r##_z, r[2])
#define READ(name, value) unsigned read_##name(void) { return value; }
#define ENVIRONMENT(n) READ(envreg##n, envreg[n])
AXES(tid) AXES(ntid) AXES(ctaid)
ENVIRONMENT(0) ENVIRONMENT(1) ENVIRONMENT(2) ENVIRONMENT(3) ENVIRONMENT(4)
ENVIRONMENT(5) ENVIRONMENT(6) ENVIRONMENT(7) ENVIRONMENT(8) ENVIRONMENT(9)

#define EACH(counter, end) for (counter = 0; counter < end; counter++)

void launch(void (*kernel)(float *, float *, float *, int, unsigned, float), float *memory[3], int n,
            unsigned m, unsigned dimensions, const unsigned ranges[3][3]) {
    const unsigned *offset = ranges[0], *groups = ranges[1], *group = ranges[2];
    envreg[9] = dimensions;
    EACH(envreg[1], groups[1]) {
        for (int i = 0; i < 3; i++) {
            ntid[i] = group[i], envreg[6 + i] = groups[i];
            envreg[3 + i] = offset[i] + envreg[i] * group[i];
        }
        EACH(ctaid[2], groups[2]) EACH(ctaid[0], groups[0])
            EACH(tid[2], group[2]) EACH(tid[1], group[1]) EACH(tid[0], group[0])
                kernel(memory[0], memory[1], memory[2], n, m, 0.3f);
    }
}
