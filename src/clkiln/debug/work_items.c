/* Runs a work-group for the debugger: one work-item at a time, in order, each on its own stack.
 *
 * A barrier is then an ordinary call that returns later, so gdb needs to know nothing about it.
 * The names that start with an underscore or with pocl are those that PoCL's builtins expect.
 * No header is included, because the machine may have none.
 */

typedef unsigned long size_t;
typedef void (*Kernel)(void **arguments);

void *mmap(void *, size_t, int, int, int, long);
int mprotect(void *, size_t, int);
void perror(const char *);
void abort(void);

enum { MOST_ITEMS = 4096, STACK_SIZE = 16 << 20, GUARD_SIZE = 64 << 10 };
enum { READ_AND_WRITE = 3, PRIVATE_ANONYMOUS_UNRESERVED = 0x4022 };

struct Launch { /* PoCL's */
    size_t groups[3], offset[3], local_size[3];
    char *printf_buffer;
    unsigned *printf_position, printf_capacity;
    void *program_variables;
    unsigned dimensions;
};

struct Item {
    void *stack_pointer; /* null once it has finished */
    unsigned collectives;
};

/* Shared with in_gdb.py, which reads and writes them as arrays of 64-bit numbers. */
struct {
    size_t running, global_id[3], local_id[3], group_id[3];
    size_t global_size[3], local_size[3], groups[3], offset[3];
} clkiln_item;
volatile struct {
    size_t chosen, breakpoints_off, global_id[3];
} clkiln_focus;

size_t _global_id_x, _global_id_y, _global_id_z, _local_id_x, _local_id_y, _local_id_z;
size_t _group_id_x, _group_id_y, _group_id_z, _num_groups_x, _num_groups_y, _num_groups_z;
size_t _local_size_x, _local_size_y, _local_size_z;
size_t _global_offset_x, _global_offset_y, _global_offset_z;
unsigned _work_dim, _pocl_sub_group_size;
void *_pocl_gvar_buffer;

static const struct Launch *launch;
static Kernel kernel;
static void **arguments;
static struct Item items[MOST_ITEMS], *current;
static void *scheduler;

#define PUBLISH(name, values) (name##_x = values[0], name##_y = values[1], name##_z = values[2])
#define QUERY(name, values, beyond) \
    __attribute__((overloadable)) size_t name(unsigned axis) \
    { \
        return axis < 3 ? clkiln_item.values[axis] : beyond; \
    }

QUERY(get_global_id, global_id, 0)
QUERY(get_local_id, local_id, 0)
QUERY(get_group_id, group_id, 0)
QUERY(get_global_size, global_size, 1)
QUERY(get_local_size, local_size, 1)
QUERY(get_enqueued_local_size, local_size, 1)
QUERY(get_num_groups, groups, 1)
QUERY(get_global_offset, offset, 0)

__attribute__((overloadable)) unsigned get_work_dim(void)
{
    return _work_dim;
}

/* Saves the registers that a call must keep, and goes on where another stack left off. */
__attribute__((naked)) static void switch_stack(void **from, void *to)
{
    __asm__(".cfi_undefined rip\n"
            "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
            "mov %rsp, (%rdi); mov %rsi, %rsp\n"
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

static void work_item(void)
{
    kernel(arguments);
    void *unused;
    current->stack_pointer = 0;
    switch_stack(&unused, scheduler);
}

void clkiln_barrier(void) __asm__("pocl.barrier");
void clkiln_barrier(void)
{
    switch_stack(&current->stack_pointer, scheduler);
}

/* A stack on which switch_stack returns into work_item, as if that had been called. */
static void *fresh_stack(size_t number)
{
    static char *stacks[MOST_ITEMS];
    if (!stacks[number]) {
        stacks[number] = mmap(0, STACK_SIZE, READ_AND_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0);
        if (stacks[number] == (char *)-1 || mprotect(stacks[number], GUARD_SIZE, 0)) {
            perror("clkiln: no memory for a work-item's stack");
            abort();
        }
    }
    void **top = (void **)(stacks[number] + STACK_SIZE - GUARD_SIZE);
    top[-1] = 0;
    top[-2] = work_item;
    return top - 8;
}

/* gdb waits here, to turn the kernel's breakpoints on or off and to bring the focus up to date. */
__attribute__((noinline)) void clkiln_check_focus(void)
{
    __asm__ volatile("" ::: "memory");
}

static void resume(size_t index, _Bool starts_launch)
{
    _Bool unwanted = 0;
    current = &items[index];
    for (int axis = 0; axis < 3; index /= launch->local_size[axis++]) {
        size_t local = clkiln_item.local_id[axis] = index % launch->local_size[axis];
        size_t first = launch->offset[axis] + clkiln_item.group_id[axis] * launch->local_size[axis];
        clkiln_item.global_id[axis] = first + local;
        unwanted |= clkiln_focus.chosen && first + local != clkiln_focus.global_id[axis];
    }
    PUBLISH(_local_id, clkiln_item.local_id);
    PUBLISH(_global_id, clkiln_item.global_id);
    if (starts_launch || unwanted != clkiln_focus.breakpoints_off)
        clkiln_check_focus();
    switch_stack(&scheduler, current->stack_pointer);
}

static void enter_group(size_t x, size_t y, size_t z)
{
    size_t group[] = {x, y, z};
    for (int axis = 0; axis < 3; axis++) {
        clkiln_item.group_id[axis] = group[axis];
        clkiln_item.local_size[axis] = launch->local_size[axis];
        clkiln_item.global_size[axis] = launch->local_size[axis] * launch->groups[axis];
        clkiln_item.groups[axis] = launch->groups[axis];
        clkiln_item.offset[axis] = launch->offset[axis];
    }
    PUBLISH(_group_id, group);
    PUBLISH(_num_groups, launch->groups);
    PUBLISH(_local_size, launch->local_size);
    PUBLISH(_global_offset, launch->offset);
    _work_dim = launch->dimensions;
    _pocl_sub_group_size = launch->local_size[0];
    _pocl_gvar_buffer = launch->program_variables;
}

void clkiln_run_group(void **given, struct Launch *shape, size_t x, size_t y, size_t z, Kernel code)
{
    arguments = given, launch = shape, kernel = code;
    enter_group(x, y, z);
    size_t count = _local_size_x * _local_size_y * _local_size_z, waiting = 0;
    clkiln_item.running = 1;
    for (size_t index = 0; index < count; index++) {
        /* One that meets no barrier leaves its stack to the next. */
        items[index] = (struct Item){fresh_stack(waiting), 0};
        resume(index, !(index | x | y | z));
        waiting += items[index].stack_pointer != 0;
    }
    while (waiting)
        for (size_t index = 0; index < count; index++)
            if (items[index].stack_pointer) {
                resume(index, 0);
                waiting -= items[index].stack_pointer == 0;
            }
    clkiln_item.running = 0;
}

/* Scratch memory for a collective function. A work-item can be one collective ahead of the rest,
 * which still read the last one's result, so two areas take turns. */
void *__pocl_work_group_alloca(size_t element_size, size_t alignment, size_t extra)
{
    enum { WIDEST_ELEMENT = 128 };
    static _Alignas(WIDEST_ELEMENT) char areas[2][(MOST_ITEMS + 64) * WIDEST_ELEMENT];
    return areas[current->collectives++ % 2];
}

/* Each printf is written out as soon as its arguments are in the buffer. */
char *pocl_printf_alloc_stub(unsigned size)
{
    return size <= launch->printf_capacity ? launch->printf_buffer : 0;
}

size_t __translate_sampler_initializer(unsigned bits)
{
    return bits;
}
