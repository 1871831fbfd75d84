// Runs each sub-group's lanes as coroutines. A lane that waits for one that never comes, or that
// waits elsewhere, is a fault, and what an absent lane holds is rubbish.
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

enum { STACK = 1 << 20 };
typedef void kernel(void *, void *, void *, void *, void *);

static struct {
    ucontext_t context;
    int is_done;
    void *place;
    uint64_t wanted, value, seen[LANES + 1];
    char stack[STACK];
} lanes[LANES];
static ucontext_t scheduler;
static unsigned lane, first_item, group, faults;
static const size_t *shape;
static kernel *running;
static void **arguments;

unsigned own_lane(void) { return lane; }
void fault(void) { faults++; }

const uint64_t *meet(uint64_t wanted, uint64_t value) {
    lanes[lane].place = __builtin_return_address(0);
    lanes[lane].wanted = wanted, lanes[lane].value = value;
    swapcontext(&lanes[lane].context, &scheduler);
    return lanes[lane].seen;
}

size_t _Z12get_group_idj(unsigned d) { return d ? 0 : group; }
size_t _Z14get_local_sizej(unsigned d) { return shape[d]; }
size_t _Z19get_local_linear_idv(void) { return first_item + lane; }

size_t _Z12get_local_idj(unsigned d) {
    return (first_item + lane) / (d > 0 ? shape[0] : 1) / (d > 1 ? shape[1] : 1) % shape[d];
}

static void start(void) {
    running(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    lanes[lane].is_done = 1;
}

static uint64_t waiting_with(unsigned one, unsigned count) {
    uint64_t found = 0;
    for (unsigned i = 0; i < count; i++)
        if (!lanes[i].is_done && lanes[i].place == lanes[one].place && lanes[i].wanted == lanes[one].wanted)
            found |= 1ull << i;
    return found;
}

static void run_sub_group(unsigned count) {
    for (lane = 0; lane < count; lane++) {
        getcontext(&lanes[lane].context);
        lanes[lane].context.uc_stack = (stack_t){.ss_sp = lanes[lane].stack, .ss_size = STACK};
        lanes[lane].context.uc_link = &scheduler;
        lanes[lane].is_done = 0;
        makecontext(&lanes[lane].context, start, 0);
        swapcontext(&scheduler, &lanes[lane].context);
    }
    for (unsigned next = 0; next < count;) {
        if (lanes[next].is_done && ++next) continue;
        uint64_t came = waiting_with(next, count), seen[LANES + 1];
        if (lanes[next].wanted && lanes[next].wanted != came) return fault();
        for (unsigned i = 0; i < LANES; i++) seen[i] = came >> i & 1 ? lanes[i].value : 0x7BAD7BAD;
        seen[LANES] = came;
        for (lane = 0; lane < count; lane++)
            if (came >> lane & 1) {
                memcpy(lanes[lane].seen, seen, sizeof seen);
                swapcontext(&scheduler, &lanes[lane].context);
            }
    }
}

unsigned launch(kernel *function, unsigned groups, const size_t *local, void **pointers) {
    running = function, shape = local, arguments = pointers, faults = 0;
    unsigned size = shape[0] * shape[1] * shape[2];
    for (group = 0; group < groups; group++)
        for (first_item = 0; first_item < size; first_item += LANES)
            run_sub_group(size - first_item < LANES ? size - first_item : LANES);
    return faults;
}
