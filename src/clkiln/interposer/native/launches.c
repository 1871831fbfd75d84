#include "launches.h"

#include "arguments.h"
#include "kernels.h"
#include "settings.h"
#include "watching.h"

enum { ZERO_OFFSET = 1, CHOOSES_GROUP = 2, IGNORES_GROUP = 4, SHARES_THREADS = 8, HAS_SIZES = 16 };
enum { KNOWN_FLAGS = 31 };
enum { MOST_SHARED_SIZE = 1 << 29 }; /* in a dimension, as versions/threads.py relies on */

typedef struct {
    uint32_t place, is_distinct;
    uint64_t mask, bits;
} argument_rule;

typedef struct {
    cl_kernel kernel; /* NULL for the general one */
    cl_device_id device;
    size_t group[3], largest_group;
    size_t threads[3], items[3]; /* the threads of a group, and the items of each */
    uint64_t least_size, most_size;
    size_t number; /* in the table, among those of its kernel */
    uint32_t flags;
    int is_broken;
    kiln_buffer rules;
} version;

/* The note on a kept kernel. Each version has its arguments as soon as the kernel does. */
typedef struct {
    kiln_buffer versions;
    watched *watched;
    int has_several_devices;
    cl_uint unknown; /* how many arguments are */
    launch_argument arguments[];
} specialised;

#define VERSIONS(of) ITEMS(version, (of)->versions)
#define VERSION_COUNT(of) ITEM_COUNT(version, (of)->versions)

static call_table behind_launches;
static int launches_place;

static uint64_t take_u64(kiln_span *from) {
    const uint64_t low = kiln_take_u32(from);
    return low | (uint64_t)kiln_take_u32(from) << 32;
}

static size_t largest_group_of(cl_kernel kernel, cl_device_id device) {
    size_t size = SIZE_MAX;
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size, NULL);
    return size;
}

static void free_version(version *freed) {
    if (freed->kernel) clReleaseKernel(freed->kernel);
    kiln_free(&freed->rules);
}

/* The devices of one kernel must agree on its arguments. */
static int take_kinds(specialised *own, cl_uint count, kiln_span kinds) {
    const int is_first = !own->versions.size && !own->watched;
    int agree = kinds.size == count;
    for (cl_uint i = 0; agree && i < count; i++)
        if (is_first) own->arguments[i].kind = kinds.data[i];
        else agree = own->arguments[i].kind == kinds.data[i];
    return agree;
}

static void add_version(specialised *own, const kept_kernel *general, const slot *in,
                        kiln_span row, size_t number) {
    version made = {NULL, in->device, .largest_group = SIZE_MAX, .number = number};
    const kiln_span name = kiln_take_string(&row);
    for (int i = 0; i < 3; i++) made.group[i] = kiln_take_u32(&row);
    made.flags = kiln_take_u32(&row);
    int ok = take_kinds(own, general->count, kiln_take_string(&row));
    for (strings rules = take_strings(&row); ok && rules.count;) {
        kiln_span fields = next_string(&rules);
        argument_rule rule = {kiln_take_u32(&fields)};
        rule.mask = take_u64(&fields);
        rule.bits = take_u64(&fields);
        rule.is_distinct = kiln_take_u32(&fields);
        ok = !fields.bad && rule.place < general->count && kiln_add(&made.rules, BYTES_OF(rule));
    }
    if (made.flags & SHARES_THREADS) {
        for (int i = 0; i < 3; i++) ok &= (made.threads[i] = kiln_take_u32(&row)) != 0;
        for (int i = 0; i < 3; i++) ok &= (made.items[i] = kiln_take_u32(&row)) != 0;
        ok &= name.size != 0;
    }
    if (made.flags & HAS_SIZES) made.least_size = take_u64(&row), made.most_size = take_u64(&row);
    ok &= !row.bad && !(made.flags & ~KNOWN_FLAGS);
    ok &= made.group[0] ? made.group[1] && made.group[2] : !(made.flags & CHOOSES_GROUP);
    if (ok && name.size) {
        made.kernel = clCreateKernel(in->substitute.versions.program, kiln_chars(name), NULL);
        const size_t largest = made.kernel ? largest_group_of(made.kernel, in->device) : 0;
        /* Some drivers give every kernel one low number, which is no limit. */
        if (largest < largest_group_of(general->handle, in->device)) made.largest_group = largest;
        ok = made.kernel != NULL;
    }
    if (!ok || !kiln_add(&own->versions, BYTES_OF(made))) free_version(&made);
}

static void find_versions(specialised *own, const kept_kernel *general, const slot *in,
                          kiln_span name) {
    kiln_span table = kiln_view(&in->substitute.versions.table);
    size_t nth = 0;
    for (strings rows = take_strings(&table); rows.count;) {
        kiln_span row = next_string(&rows);
        if (kiln_same(kiln_take_string(&row), name)) add_version(own, general, in, row, ++nth);
    }
    kiln_buffer kinds = {0};
    watched *entry = own->watched ? NULL : watch(kiln_view(&in->substitute.versions.label), name,
                                                 general->count, &kinds);
    if (entry && (own->versions.size || take_kinds(own, general->count, kiln_view(&kinds))))
        own->watched = entry;
    kiln_free(&kinds);
}

static void look_up_versions(specialised *own, const kept_kernel *general) {
    kiln_buffer name = {0};
    program *owner = hold_owner(general->handle, NULL);
    if (owner && add_kernel_name(&name, general->handle)) {
        lock(&owner->mutex);
        own->has_several_devices = owner->slot_count > 1;
        for (cl_uint i = 0; i < owner->slot_count; i++)
            find_versions(own, general, &owner->slots[i], kiln_span_of_text(kiln_text(&name)));
        unlock(&owner->mutex);
    }
    let_go(owner);
    kiln_free(&name);
}

static void clone_versions(specialised *own, const specialised *from, cl_uint count) {
    memcpy(own, from, sizeof *own + count * sizeof *own->arguments);
    own->versions = (kiln_buffer){0};
    for (size_t i = 0; i < VERSION_COUNT(from); i++) {
        const version *original = &VERSIONS(from)[i];
        version copy = *original;
        copy.rules = (kiln_buffer){0};
        if (original->kernel) copy.kernel = clCloneKernel(original->kernel, NULL);
        kiln_add(&copy.rules, kiln_view(&original->rules));
        if (copy.rules.bad || !copy.kernel != !original->kernel ||
            !kiln_add(&own->versions, BYTES_OF(copy)))
            free_version(&copy);
    }
}

static void on_kernel_gone(kept_kernel *kernel) {
    specialised *own = kernel->notes[launches_place];
    for (size_t i = 0; own && i < VERSION_COUNT(own); i++) free_version(&VERSIONS(own)[i]);
    if (own) kiln_free(&own->versions);
    free(own);
    kernel->notes[launches_place] = NULL;
}

static void on_kernel_made(kept_kernel *kernel, const kept_kernel *original) {
    specialised *own = calloc(1, sizeof *own + kernel->count * sizeof *own->arguments);
    if (!(kernel->notes[launches_place] = own)) return;
    own->unknown = kernel->count;
    if (!original) look_up_versions(own, kernel);
    else if (original->notes[launches_place])
        clone_versions(own, original->notes[launches_place], kernel->count);
    if (!own->versions.size && !own->watched) on_kernel_gone(kernel);
}

/* Nothing tells how far an SVM pointer reaches, so it leaves the argument unknown. */
static int read_argument(launch_argument *into, const kept_argument *given) {
    cl_mem memory = NULL;
    if (given->form != AS_BYTES && given->form != AS_SIZE) return 0;
    if (into->kind == IS_OTHER) return 1;
    if (into->kind <= 8) {
        if (given->bytes.size != (size_t)into->kind) return 0;
        return memcpy(&into->bits, given->bytes.data, given->bytes.size), 1;
    }
    if (given->size != sizeof memory) return 0;
    if (given->form == AS_BYTES) memcpy(&memory, given->bytes.data, sizeof memory);
    const int is_known = find_region(memory, into->kind == IS_IMAGE, &into->region);
    into->bits = into->region.start; /* the driver's own memory is aligned to at least 128 */
    return is_known;
}

static void on_argument_set(kept_kernel *kernel, cl_uint index) {
    specialised *own = kernel->notes[launches_place];
    if (!own) return;
    const kept_argument *given = &kernel->arguments[index];
    launch_argument *argument = &own->arguments[index], now = {argument->kind};
    now.is_known = read_argument(&now, given);
    for (cl_uint i = 0; argument->kind > 8 && i < kernel->count; i++) {
        launch_argument *other = &own->arguments[i];
        if (i == index) continue;
        const int overlaps = regions_overlap(&now.region, &other->region);
        other->overlaps += overlaps - regions_overlap(&argument->region, &other->region);
        now.overlaps += overlaps;
    }
    own->unknown += argument->is_known - now.is_known;
    *argument = now;
    const void *value = given->form == AS_BYTES ? given->bytes.data : NULL;
    for (version *one = VERSIONS(own); now.is_known && one < VERSIONS(own) + VERSION_COUNT(own);
         one++)
        if (one->kernel && clSetKernelArg(one->kernel, index, given->size, value))
            one->is_broken = 1;
}

int has_offset(const launch *asked) {
    for (cl_uint i = 0; asked->offset && i < asked->dimensions; i++)
        if (asked->offset[i]) return 1;
    return 0;
}

uint64_t launch_size(const launch *asked) {
    uint64_t size = 1;
    for (cl_uint i = 0; i < asked->dimensions; i++) size *= asked->global[i];
    return size;
}

/* A range that is narrower than one group's work would leave most threads idle. */
static int suits_threads(const version *one, const launch *asked) {
    for (cl_uint i = 0; i < 3; i++) {
        const size_t size = i < asked->dimensions ? asked->global[i] : 1;
        if (size > MOST_SHARED_SIZE || size / one->items[i] < one->threads[i]) return 0;
    }
    return !asked->local == !one->group[0];
}

/* Left to itself, a driver may give a version another group than the general kernel. */
static int suits_range(const version *one, const launch *asked) {
    const int chooses = (one->flags & CHOOSES_GROUP) != 0;
    if (one->flags & ZERO_OFFSET && has_offset(asked)) return 0;
    if (one->flags & HAS_SIZES &&
        (launch_size(asked) < one->least_size || launch_size(asked) > one->most_size))
        return 0;
    if (one->flags & SHARES_THREADS && !suits_threads(one, asked)) return 0;
    if (!asked->local && !chooses) return !one->group[0] && one->flags & IGNORES_GROUP;
    if (asked->local && chooses) return 0;
    const size_t *group = chooses ? one->group : asked->local;
    size_t items = 1;
    for (cl_uint i = 0; i < 3; i++) {
        const int is_used = i < asked->dimensions;
        const size_t size = is_used ? group[i] : 1;
        if (one->group[0] && (size != one->group[i] || (is_used && asked->global[i] % size)))
            return 0;
        items *= size;
    }
    return one->flags & SHARES_THREADS || items <= one->largest_group;
}

static int suits_arguments(const version *one, const launch_argument *arguments) {
    const argument_rule *rule = ITEMS(argument_rule, one->rules);
    for (size_t left = ITEM_COUNT(argument_rule, one->rules); left--; rule++) {
        const launch_argument *given = &arguments[rule->place];
        if ((given->bits & rule->mask) != rule->bits || (rule->is_distinct && given->overlaps))
            return 0;
    }
    return 1;
}

static int suits(const version *one, const specialised *own, const launch *asked) {
    cl_device_id device = one->device;
    if (own->has_several_devices)
        clGetCommandQueueInfo(asked->queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    return !one->is_broken && one->device == device && suits_arguments(one, own->arguments) &&
           suits_range(one, asked);
}

static const version *version_for(const specialised *own, const launch *asked) {
    for (const version *one = VERSIONS(own); one < VERSIONS(own) + VERSION_COUNT(own); one++)
        if (suits(one, own, asked)) return one;
    return NULL;
}

static const launch *as_taken_by(const version *one, const launch *asked, launch *own) {
    *own = *asked;
    if (one->kernel) own->kernel = one->kernel;
    if (one->flags & CHOOSES_GROUP) own->local = one->group;
    if (!(one->flags & SHARES_THREADS)) return own;
    for (cl_uint i = 0; i < asked->dimensions; i++) {
        own->own_offset[i] = asked->global[i] - 1;
        const size_t groups = own->own_offset[i] / one->items[i] / one->threads[i] + 1;
        own->own_global[i] = groups * one->threads[i];
    }
    own->offset = own->own_offset, own->global = own->own_global, own->local = one->threads;
    own->is_task = 0;
    return own;
}

static cl_int pass_on(const launch *asked) {
    if (asked->is_task)
        return THROUGH(behind_launches, clEnqueueTask)(
            asked->queue, asked->kernel, asked->wait_count, asked->waits, asked->event);
    return THROUGH(behind_launches, clEnqueueNDRangeKernel)(
        asked->queue, asked->kernel, asked->dimensions, asked->offset, asked->global, asked->local,
        asked->wait_count, asked->waits, asked->event);
}

static void race_versions(const kept_kernel *kernel, const specialised *own, const launch *asked) {
    size_t count = 0;
    for (const version *one = VERSIONS(own); one < VERSIONS(own) + VERSION_COUNT(own); one++)
        if (one->number >= count) count = one->number + 1;
    launch *runners = count ? calloc(count, sizeof *runners) : NULL;
    if (!runners) return;
    *runners = *asked;
    for (const version *one = VERSIONS(own); one < VERSIONS(own) + VERSION_COUNT(own); one++)
        if (suits(one, own, asked)) as_taken_by(one, asked, &runners[one->number]);
    note_race(own->watched, kernel, own->arguments, runners, count);
    free(runners);
}

/* What a driver refuses a version, the general kernel gets: any error is then its own. */
static cl_int dispatch(launch asked) {
    const kept_kernel *kernel = kept(asked.kernel);
    const specialised *own = kernel ? kernel->notes[launches_place] : NULL;
    const int is_clear = own && !own->unknown && !kernel->has_exec_info && asked.global &&
                         asked.dimensions - 1 < 3;
    const int is_raced = is_clear && own->watched && race_rounds;
    if (is_raced && is_to_be_raced(own->watched, &asked, own->arguments))
        race_versions(kernel, own, &asked);
    const version *chosen = is_clear && !is_raced ? version_for(own, &asked) : NULL;
    launch taken;
    const int is_specialised = chosen && !pass_on(as_taken_by(chosen, &asked, &taken));
    const cl_int error = is_specialised ? CL_SUCCESS : pass_on(&asked);
    if (error) return error;
    count_launch(is_specialised);
    if (is_clear && own->watched) observe(own->watched, &asked, own->arguments);
    return CL_SUCCESS;
}

static cl_int CL_API_CALL on_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                   const size_t *offset, const size_t *global, const size_t *local,
                                   cl_uint count, const cl_event *waits, cl_event *event) {
    return dispatch(
        (launch){queue, kernel, dimensions, offset, global, local, count, waits, event});
}

static cl_int CL_API_CALL on_single_item(cl_command_queue queue, cl_kernel kernel, cl_uint count,
                                         const cl_event *waits, cl_event *event) {
    static const size_t one = 1;
    return dispatch((launch){queue, kernel, 1, NULL, &one, &one, count, waits, event, 1});
}

void hook_launches(void) {
    const int has_versions = settings.task == SERVING && bundle_has_versions();
    if (!(wants_versions = start_watching(has_versions) || has_versions)) return;
    launches_place =
        keep_arguments(&(kernel_watcher){on_kernel_made, on_argument_set, on_kernel_gone});
    behind_launches = front;
    HOOK(clEnqueueNDRangeKernel, on_range);
    HOOK(clEnqueueTask, on_single_item);
    hook_loaders();
}
