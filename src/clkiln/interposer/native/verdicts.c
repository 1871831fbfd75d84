#include "verdicts.h"

#include "settings.h"

enum {
    RERUNS = 4,     /* of the driver's build, to see its spread */
    NUDGED_RUNS = 8 /* to see how far it magnifies rounding */
};

typedef struct {
    launch_check *check;
    cl_command_queue queue;
    cl_kernel drivers, ours;
    kiln_buffer before, nudged, wanted, got, again; /* the contents of all memories */
} trial;

static kiln_span contents_of(const kiln_buffer *all, const kept_memory *one) {
    return part_of(kiln_view(all), one->start, one->start + one->size);
}

static difference difference_in(const trial *run, const kept_memory *one, const kiln_buffer *got) {
    const yardstick by = {one->type, run->check->effects, settings.check_leniency};
    return compare_memory(contents_of(&run->before, one), contents_of(&run->wanted, one),
                          contents_of(got, one), &by);
}

static cl_int run_drivers(trial *run, const kiln_buffer *before, kiln_buffer *after) {
    return run_on_copies(&run->check->launch, &below, run->queue, run->drivers, kiln_view(before),
                         after);
}

typedef struct {
    difference ours;
    size_t most_wrong; /* between two runs of the driver's */
    double largest;
} spread;

static int is_beyond(const spread *of) {
    return of->ours.wrong > LEEWAY * of->most_wrong || of->ours.largest > LEEWAY * of->largest;
}

/* Returns the first memory that is beyond the driver's own spread, or their count. */
static size_t first_beyond(const saved_launch *launch, const spread *each) {
    size_t first = 0;
    while (first < MEMORY_COUNT(launch) && !is_beyond(&each[first])) first++;
    return first;
}

/* Work-items may race. */
static void allow_for_races(trial *run, spread *each) {
    const saved_launch *launch = &run->check->launch;
    for (int round = 0; round < RERUNS; round++) {
        if (first_beyond(launch, each) == MEMORY_COUNT(launch) ||
            run_drivers(run, &run->before, &run->again))
            return;
        for (size_t i = 0; i < MEMORY_COUNT(launch); i++) {
            const difference own = difference_in(run, &MEMORIES(launch)[i], &run->again);
            if (!own.wrong) continue;
            note_unsteadiness(run->check->tally);
            if (own.wrong > each[i].most_wrong) each[i].most_wrong = own.wrong;
            if (own.largest > each[i].largest) each[i].largest = own.largest;
        }
    }
}

/* Returns whether any number has moved. */
static int nudge_memories(trial *run, unsigned round) {
    const saved_launch *launch = &run->check->launch;
    size_t moved = 0;
    run->nudged.size = 0;
    if (!kiln_add(&run->nudged, kiln_view(&run->before))) return 0;
    for (size_t i = 0; i < MEMORY_COUNT(launch); i++) {
        const kept_memory *one = &MEMORIES(launch)[i];
        moved += nudge(run->nudged.data + one->start, one->size, one->type, round);
    }
    return moved > 0;
}

/* A result that depends on its input's last bits, as after cancellation or at a threshold, depends
 * on each step's rounding too. No tolerance can know that, but the driver's build shows it. */
static void allow_for_rounding(trial *run, spread *each) {
    const saved_launch *launch = &run->check->launch;
    if (!settings.check_leniency || !(run->check->effects & ANY_REALS)) return;
    for (unsigned round = 0; round < NUDGED_RUNS; round++) {
        if (first_beyond(launch, each) == MEMORY_COUNT(launch) || !nudge_memories(run, round) ||
            run_drivers(run, &run->nudged, &run->again))
            return;
        for (size_t i = 0; i < MEMORY_COUNT(launch); i++) {
            const kept_memory *one = &MEMORIES(launch)[i];
            if (!is_beyond(&each[i])) continue;
            excuse(run->got.data + one->start, contents_of(&run->wanted, one),
                   contents_of(&run->again, one), each[i].ours.type);
            each[i].ours = difference_in(run, one, &run->got);
        }
    }
}

/* An integer's error would give away its value. */
static void print_difference(kiln_buffer *to, const kept_memory *in, const difference *found) {
    static const char *const integers[] = {
        [1] = "bytes", [2] = "shorts", [4] = "ints", [8] = "longs"};
    static const char *const reals[] = {[2] = "halves", [4] = "floats", [8] = "doubles"};
    kiln_print(to, "argument %u has %zu of %zu %s wrong", (unsigned)in->argument, found->wrong,
               found->count, (found->type.is_real ? reals : integers)[found->type.size]);
    if (found->type.is_real) kiln_print(to, ", by up to %.0e of their size", found->largest);
    if (found->not_finite) kiln_print(to, ", %zu with an infinity or a NaN", found->not_finite);
    kiln_print(to, "; the driver's build changes %zu%s", found->written,
               in->type.size ? "" : "; their type is a guess");
}

static verdict compare_runs(trial *run, kiln_buffer *detail) {
    const saved_launch *launch = &run->check->launch;
    spread *each = calloc(MEMORY_COUNT(launch) + 1, sizeof *each);
    verdict found = EQUAL;
    if (!each) return NO_COPY;
    for (size_t i = 0; i < MEMORY_COUNT(launch); i++) {
        const kept_memory *one = &MEMORIES(launch)[i];
        const difference own = difference_in(run, one, &run->got);
        if (!own.is_equal && found == EQUAL) found = CLOSE;
        if (!own.wrong) continue;
        found = UNSTEADY;
        /* Work-items that take their places with an atomic may come in any order. */
        if (!(run->check->effects & ATOMICS) ||
            !is_rearranged(contents_of(&run->wanted, one), contents_of(&run->got, one), one->type))
            each[i].ours = own;
    }
    allow_for_races(run, each);
    allow_for_rounding(run, each);
    const size_t first = first_beyond(launch, each);
    if (first < MEMORY_COUNT(launch))
        print_difference(detail, &MEMORIES(launch)[first], &each[first].ours);
    free(each);
    return first < MEMORY_COUNT(launch) ? DIFFERENT : found;
}

/* An application that asks the kernel would have chosen a smaller one. */
static int has_too_large_a_group(const trial *run) {
    const launch_range *range = &run->check->launch.range;
    size_t most = SIZE_MAX, size = 1;
    clGetKernelWorkGroupInfo(run->ours, run->check->launch.device, CL_KERNEL_WORK_GROUP_SIZE,
                             sizeof most, &most, NULL);
    for (cl_uint i = 0; range->local && i < range->dimensions; i++) size *= range->local[i];
    return size > most;
}

static verdict try_both(trial *run, const call_table *calls, kiln_buffer *detail) {
    launch_check *check = run->check;
    if (!run->queue || read_snapshots(&check->launch, run->queue, &run->before)) return NO_COPY;
    cl_int error = run->drivers ? run_drivers(run, &run->before, &run->wanted) : CL_INVALID_KERNEL;
    if (error) return error > 0 ? NO_COPY : DRIVER_FAILED;
    kiln_print(detail, "in launch %zu, ", check->number);
    run->ours = THROUGH(*calls, clCreateKernel)(check->shadow, kiln_text(&check->kernel), &error);
    if (run->ours)
        error = run_on_copies(&check->launch, calls, run->queue, run->ours, kiln_view(&run->before),
                              &run->got);
    if (!error) return compare_runs(run, detail);
    if (error > 0) return NO_COPY;
    if (run->ours && has_too_large_a_group(run)) return SMALLER_GROUPS;
    kiln_print(detail, "the image fails with error %d", (int)error);
    return DIFFERENT;
}

verdict judge_launch(launch_check *check, const call_table *calls, kiln_buffer *detail) {
    trial run = {
        check,
        THROUGH(*calls, clCreateCommandQueue)(check->launch.context, check->launch.device, 0, NULL),
        clCreateKernel(check->drivers, kiln_text(&check->kernel), NULL)};
    const verdict found = try_both(&run, calls, detail);
    kiln_buffer *contents[] = {&run.before, &run.nudged, &run.wanted, &run.got, &run.again};
    for (size_t i = 0; i < COUNT_OF(contents); i++) kiln_free(contents[i]);
    if (run.ours) THROUGH(*calls, clReleaseKernel)(run.ours);
    if (run.drivers) clReleaseKernel(run.drivers);
    if (run.queue) THROUGH(*calls, clReleaseCommandQueue)(run.queue);
    return found;
}
