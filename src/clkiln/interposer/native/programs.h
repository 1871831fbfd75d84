/* The application's programs from source. It holds the driver's own handle of each.
 *
 * Once a build is answered, a substitute supplies the kernels and what is asked about the build.
 */

typedef struct program program;

typedef struct alias {
    cl_program handle;
    program *owner;
    struct alias *next;
} alias;

enum { THE_DRIVER_S, BUILT, DEFERRED, FAILED }; /* who knows the state, and what it is */

struct program {
    cl_program handle;
    alias aliases[2];           /* under its handle, and under its substitute's */
    size_t references, kernels; /* each reference to a kernel is one to its program too */
    kiln_buffer source;
    int state, is_library, was_built_by_driver;
    answer substitute;
    kiln_buffer options, devices; /* of the last build that was answered or deferred */
    list units;                   /* of a compiled object or a library */
    /* What the driver needs, should it have to do a deferred step after all. */
    kiln_buffer inputs; /* headers, or a library's objects; each is retained */
    list header_names;
};

enum { BUCKETS = 1021 };
static alias *buckets[BUCKETS];

static alias **bucket_of(cl_program handle) { return &buckets[(uintptr_t)handle % BUCKETS]; }

static void enter(program *owner, alias *entry, cl_program handle) {
    lock();
    *entry = (alias){handle, owner, *bucket_of(handle)};
    *bucket_of(handle) = entry;
    unlock();
}

static void leave(alias *entry) {
    if (!entry->handle) return;
    lock();
    alias **at = bucket_of(entry->handle);
    while (*at != entry) at = &(*at)->next;
    *at = entry->next;
    entry->handle = NULL;
    unlock();
}

static program *find_program(cl_program handle) {
    lock();
    alias *entry = *bucket_of(handle);
    while (entry && entry->handle != handle) entry = entry->next;
    program *found = entry ? entry->owner : NULL;
    unlock();
    return found;
}

static program *track(cl_program handle) {
    program *made = handle ? calloc(1, sizeof *made) : NULL;
    if (!made) return NULL;
    made->handle = handle;
    made->references = 1;
    enter(made, &made->aliases[0], handle);
    return made;
}

static cl_int CL_API_CALL on_release_program(cl_program handle);

static const cl_device_id *devices_of(const program *of) { return (void *)of->devices.data; }
static cl_uint device_count(const program *of) { return of->devices.size / sizeof(cl_device_id); }
static const cl_program *inputs_of(const program *of) { return (void *)of->inputs.data; }
static cl_uint input_count(const program *of) { return of->inputs.size / sizeof(cl_program); }

static void forget_build(program *of) {
    leave(&of->aliases[1]);
    if (of->substitute.program && of->substitute.program != of->handle)
        clReleaseProgram(of->substitute.program);
    clkiln_free_kernels(of->substitute.kernels);
    kiln_free(&of->substitute.log);
    of->substitute = (answer){FOR_THE_DRIVER};
    for (cl_uint i = 0; i < input_count(of); i++) on_release_program(inputs_of(of)[i]);
    kiln_free(&of->inputs);
    kiln_free(&of->options);
    kiln_free(&of->devices);
    list_free(&of->header_names);
    of->state = THE_DRIVER_S;
}

static void remember_build(program *of, int state, answer given, const char *options,
                           const request *wanted) {
    of->state = state;
    of->substitute = given;
    kiln_add(&of->options, kiln_span_of_text(options));
    kiln_add(&of->devices,
             kiln_span_of(wanted->devices, wanted->device_count * sizeof(cl_device_id)));
    if (given.program && given.program != of->handle) enter(of, &of->aliases[1], given.program);
}

static cl_program CL_API_CALL on_create_with_source(cl_context context, cl_uint count,
                                                    const char **texts, const size_t *lengths,
                                                    cl_int *error) {
    TIMED("create");
    cl_program handle = clCreateProgramWithSource(context, count, texts, lengths, error);
    program *made = track(handle);
    for (cl_uint i = 0; made && i < count; i++) {
        size_t length = lengths && lengths[i] ? lengths[i] : strlen(texts[i]);
        while (length && !texts[i][length - 1]) length--;
        kiln_add(&made->source, kiln_span_of(texts[i], length));
    }
    return handle;
}

static cl_program CL_API_CALL on_create_with_binary(cl_context context, cl_uint count,
                                                    const cl_device_id *devices,
                                                    const size_t *sizes,
                                                    const unsigned char **binaries,
                                                    cl_int *statuses, cl_int *error) {
    note("binary", "", "");
    return clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, error);
}

static cl_int CL_API_CALL on_retain_program(cl_program handle) {
    program *known = find_program(handle);
    if (known) __atomic_add_fetch(&known->references, 1, __ATOMIC_RELAXED);
    return clRetainProgram(handle);
}

/* It is forgotten first, since the driver may give its address to another thread at once. */
static cl_int CL_API_CALL on_release_program(cl_program handle) {
    program *known = find_program(handle);
    if (known && !__atomic_sub_fetch(&known->references, 1, __ATOMIC_ACQ_REL)) {
        leave(&known->aliases[0]);
        forget_build(known);
        kiln_free(&known->source);
        list_free(&known->units);
        free(known);
    }
    return clReleaseProgram(handle);
}

static cl_int give(kiln_span answer, size_t room, void *value, size_t *size) {
    if (value && room < answer.size) return CL_INVALID_VALUE;
    if (value) memcpy(value, answer.data, answer.size);
    if (size) *size = answer.size;
    return CL_SUCCESS;
}

static kiln_span with_end(const char *text) { return kiln_span_of(text, strlen(text) + 1); }

#define BYTES_OF(variable) kiln_span_of(&(variable), sizeof(variable))
