#include "watching.h"

#include "settings.h"

/* The numbers of a launch, as sightings.py reads them. Its arguments' follow. */
enum { DIMENSIONS, HAS_OFFSET, LOCAL_SIZES, FIRST_ARGUMENT = LOCAL_SIZES + 3 };
enum { MOST_KINDS = 8, MOST_RACE_SECONDS = 2, WATCHED_BUCKETS = 1021, OVERLAP_BIT = 256 };

struct watched {
    kiln_buffer name; /* the program's, its target and the kernel's, with tabs between */
    watched *next;
    cl_uint count, kinds, launches;
    uint64_t raced[MOST_KINDS]; /* digests of the numbers of launches */
    double race_seconds;
    int is_seen;
    size_t divisors[3]; /* of the global sizes that came with no local size */
    size_t largest[3];  /* the global size with the most work-items */
    struct {
        uint64_t first, changed; /* the bits that have not always been the first launch's */
    } numbers[];
};

static watched *watched_kernels[WATCHED_BUCKETS];
static mutex watching_mutex;
static int is_watching, is_counting, open_user_events;
static call_table behind_watching;

int race_rounds;

static void add_kinds(kiln_buffer *kinds, kiln_span table, kiln_span name) {
    for (strings kernels = take_strings(&table); kernels.count;) {
        kiln_span row = next_string(&kernels);
        if (!kiln_same(kiln_take_string(&row), name)) continue;
        kiln_skip(&row, 12);
        for (strings arguments = take_strings(&row); arguments.count;) {
            kiln_span rest = next_string(&arguments), fields[6];
            for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = kiln_take_string(&rest);
            const uint32_t size = kiln_take_u32(&rest);
            kiln_byte kind = size <= 8 ? size : IS_OTHER;
            if (is_text(fields[2], "pointer") && !is_text(fields[3], "local")) kind = IS_BUFFER;
            if (is_text(fields[2], "image")) kind = IS_IMAGE;
            kiln_add(kinds, BYTES_OF(kind));
        }
    }
}

watched *watch(kiln_span label, kiln_span kernel, cl_uint count, kiln_buffer *kinds) {
    if (!label.size || !(is_watching || race_rounds)) return NULL;
    kiln_buffer name = {0};
    size_t hash = 0;
    for (int i = 0; i < 2; i++) kiln_print(&name, "%s\t", kiln_chars(kiln_take_string(&label)));
    kiln_add(&name, kernel);
    add_kinds(kinds, kiln_take_string(&label), kernel);
    for (size_t i = 0; i < name.size; i++) hash = hash * 31 + name.data[i];
    lock(&watching_mutex);
    watched **at = &watched_kernels[hash % WATCHED_BUCKETS];
    while (*at && !((*at)->count == count && kiln_same(kiln_view(&(*at)->name), kiln_view(&name))))
        at = &(*at)->next;
    if (!*at && (*at = calloc(1, sizeof **at + (FIRST_ARGUMENT + count) * sizeof *(*at)->numbers)))
        (*at)->name = name, (*at)->count = count, name = (kiln_buffer){0};
    watched *found = *at;
    unlock(&watching_mutex);
    kiln_free(&name);
    return found;
}

static uint64_t launch_number(const launch *asked, const launch_argument *all, cl_uint place) {
    if (place == DIMENSIONS) return asked->dimensions;
    if (place == HAS_OFFSET) return has_offset(asked);
    if (place < FIRST_ARGUMENT) {
        const cl_uint axis = place - LOCAL_SIZES;
        return !asked->local ? 0 : axis < asked->dimensions ? asked->local[axis] : 1;
    }
    const launch_argument *one = &all[place - FIRST_ARGUMENT];
    return one->kind > 8 ? one->bits % OVERLAP_BIT | (one->overlaps ? OVERLAP_BIT : 0) : one->bits;
}

static size_t common_divisor(size_t a, size_t b) { return b ? common_divisor(b, a % b) : a; }

/* What launches have in common can only shrink, so the log gets few lines, and no last one. */
void observe(watched *kernel, const launch *asked, const launch_argument *arguments) {
    if (!is_watching) return;
    lock(&watching_mutex);
    int is_news = !kernel->is_seen;
    for (cl_uint i = 0; i < FIRST_ARGUMENT + kernel->count; i++) {
        const uint64_t number = launch_number(asked, arguments, i);
        if (!kernel->is_seen) kernel->numbers[i].first = number;
        const uint64_t changed = kernel->numbers[i].changed | (number ^ kernel->numbers[i].first);
        is_news |= changed != kernel->numbers[i].changed;
        kernel->numbers[i].changed = changed;
    }
    for (cl_uint i = 0; !asked->local && i < 3; i++) {
        const size_t size = i < asked->dimensions ? asked->global[i] : 1;
        const size_t divisor = common_divisor(kernel->divisors[i], size);
        is_news |= divisor != kernel->divisors[i];
        kernel->divisors[i] = divisor;
    }
    size_t sizes[3] = {1, 1, 1}, *most = kernel->largest;
    memcpy(sizes, asked->global, asked->dimensions * sizeof *sizes);
    if (launch_size(asked) > most[0] * most[1] * most[2])
        memcpy(most, sizes, sizeof sizes), is_news = 1;
    kernel->is_seen = 1;
    kiln_buffer text = {0};
    for (int i = 0; is_news && i < 3; i++)
        kiln_print(&text, "%llx %llx ", (unsigned long long)kernel->divisors[i],
                   (unsigned long long)most[i]);
    for (cl_uint i = 0; is_news && i < FIRST_ARGUMENT + kernel->count; i++)
        kiln_print(&text, "%llx %llx ", (unsigned long long)kernel->numbers[i].first,
                   (unsigned long long)kernel->numbers[i].changed);
    if (is_news) note("launches", kiln_text(&kernel->name), kiln_text(&text));
    unlock(&watching_mutex);
    kiln_free(&text);
}

/* The first of each kind, as far as there is room, and after that ever fewer of the others. To wait
 * for a launch that waits for the application would never end. */
int is_to_be_raced(watched *kernel, const launch *asked, const launch_argument *arguments) {
    if (__atomic_load_n(&open_user_events, __ATOMIC_RELAXED)) return 0;
    uint64_t digest = 0;
    for (cl_uint i = 0; i < FIRST_ARGUMENT + kernel->count; i++)
        if (i < FIRST_ARGUMENT || arguments[i - FIRST_ARGUMENT].kind)
            digest = digest * 1000003 + launch_number(asked, arguments, i);
    for (cl_uint i = 0; i < asked->dimensions; i++) digest = digest * 1000003 + asked->global[i];
    lock(&watching_mutex);
    int is_due = kernel->race_seconds < MOST_RACE_SECONDS;
    for (cl_uint i = 0; i < kernel->kinds; i++) is_due &= kernel->raced[i] != digest;
    kernel->launches += is_due;
    if (is_due && kernel->kinds < MOST_KINDS) kernel->raced[kernel->kinds++] = digest;
    else is_due &= !(kernel->launches & (kernel->launches - 1));
    unlock(&watching_mutex);
    return is_due;
}

void note_race(watched *kernel, const kept_kernel *general, const launch_argument *arguments,
               const launch *runners, size_t count) {
    static mutex one_at_a_time;
    kiln_buffer text = {0};
    uint64_t *times = calloc(count, sizeof *times);
    if (!times) return;
    lock(&one_at_a_time);
    const double start = seconds_now();
    race(general, arguments, runners, count, race_rounds, times);
    const double seconds = seconds_now() - start;
    unlock(&one_at_a_time);
    lock(&watching_mutex);
    kernel->race_seconds += seconds;
    unlock(&watching_mutex);
    kiln_print(&text, "%llu", (unsigned long long)launch_size(runners));
    for (size_t i = 0; i < count; i++) kiln_print(&text, " %llu", (unsigned long long)times[i]);
    if (*times) note("race", kiln_text(&kernel->name), kiln_text(&text));
    kiln_free(&text);
    free(times);
}

static cl_event CL_API_CALL on_user_event(cl_context context, cl_int *error) {
    cl_event made = THROUGH(behind_watching, clCreateUserEvent)(context, error);
    if (made) __atomic_add_fetch(&open_user_events, 1, __ATOMIC_RELAXED);
    return made;
}

static cl_int CL_API_CALL on_user_event_set(cl_event event, cl_int status) {
    const cl_int error = THROUGH(behind_watching, clSetUserEventStatus)(event, status);
    if (!error) __atomic_sub_fetch(&open_user_events, 1, __ATOMIC_RELAXED);
    return error;
}

static uint64_t launch_counts[2]; /* of the general ones, and of the specialised */
static unsigned counting_process;

/* A process's last line counts. */
__attribute__((destructor)) static void note_counts(void) {
    char process[16], text[48];
    if (!is_counting || counting_process != (unsigned)kiln_process_id()) return;
    snprintf(process, sizeof process, "%u", counting_process);
    snprintf(text, sizeof text, "%llu %llu",
             (unsigned long long)__atomic_load_n(&launch_counts[0], __ATOMIC_RELAXED),
             (unsigned long long)__atomic_load_n(&launch_counts[1], __ATOMIC_RELAXED));
    note("specialised", process, text);
}

/* Now and then, for a process that is killed or skips its destructors. */
void count_launch(int is_specialised) {
    if (!is_counting) return;
    const uint64_t count = __atomic_add_fetch(&launch_counts[is_specialised], 1, __ATOMIC_RELAXED);
    if (!(count & (count - 1))) note_counts();
}

int start_watching(int has_versions) {
    kiln_buffer mode = {0};
    if (kiln_add_variable(&mode, "_CLKILN_LAUNCHES")) {
        is_watching = is_text(kiln_view(&mode), "watch");
        race_rounds = atoi(kiln_text(&mode));
    }
    kiln_free(&mode);
    is_counting = has_versions && (settings.logs[0].size || settings.logs[1].size);
    counting_process = (unsigned)kiln_process_id();
    if (!race_rounds) return is_watching;
    behind_watching = front;
    HOOK(clCreateUserEvent, on_user_event);
    HOOK(clSetUserEventStatus, on_user_event_set);
    return 1;
}
