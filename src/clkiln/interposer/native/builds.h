/* clBuildProgram, clCompileProgram and clLinkProgram.
 *
 * A bundle holds only whole programs. So a compile is deferred, until a link shows whether the
 * bundle has the program; if not, the driver compiles then.
 */

typedef void CL_CALLBACK notify(cl_program, void *);

static answer before_driver(const request *wanted) {
    if (settings.compiles) return ask_server("compile", wanted);
    if (settings.identity.size) return ask_server("try", wanted);
    return records() ? (answer){FOR_THE_DRIVER} : answer_from_bundle(wanted);
}

static answer after_driver(const request *wanted, cl_int error) {
    if (records() && !error) return ask_server("record", wanted);
    if (records() && !settings.identity.size) note("failed", "", "");
    return settings.identity.size ? ask_server("failed", wanted) : (answer){FOR_THE_DRIVER};
}

/* Under another GPU's identity, the driver at hand would refuse that vendor's options. */
static kiln_buffer driver_options(const char *options) {
    static const char *const foreign[] = {"-cl-nv-", "-cl-intel-", "-m", "-Wf,", "-fno-bin", "-O"};
    kiln_buffer kept = kiln_empty_buffer();
    if (!settings.identity.size) return kiln_add(&kept, kiln_span_of_text(options)), kept;
    for (kiln_span word; (word = take_word(&options)).size;) {
        for (size_t i = 0; i < sizeof foreign / sizeof *foreign; i++)
            if (starts_with(word, foreign[i])) word.size = 0;
        kiln_add_option(&kept, word);
    }
    return kept;
}

/* The program whose step this is, or NULL if the driver is to do it or to name the mistake. */
static program *start_request(cl_program handle, cl_uint count, const cl_device_id *devices,
                              int is_valid, request *wanted, kiln_buffer *all) {
    program *known = find_program(handle);
    if (!known || !known->source.size || known->source.bad || !is_valid || !count != !devices)
        return NULL;
    size_t all_count = kiln_ask_program(handle, CL_PROGRAM_DEVICES, all) / sizeof *devices;
    *wanted = (request){NULL, devices ? devices : (void *)all->data, devices ? count : all_count};
    clGetProgramInfo(handle, CL_PROGRAM_CONTEXT, sizeof wanted->context, &wanted->context, NULL);
    for (cl_uint i = 0; i < count; i++)
        if (!kiln_is_among(devices[i], (void *)all->data, all_count)) return NULL;
    return known;
}

/* A build leaves the other devices' builds as they are, and one substitute must serve them all.
 * Returns whether it can. If so, `wanted` has those devices too; if not, the driver builds them.
 */
static int covers_earlier_builds(program *known, const char *options, request *wanted,
                                 kiln_buffer *joined, size_t all_size) {
    const size_t own_size = wanted->device_count * sizeof(cl_device_id);
    kiln_add(joined, kiln_span_of(wanted->devices, own_size));
    for (cl_uint i = 0; known->state == BUILT && i < device_count(known); i++)
        if (!kiln_is_among(devices_of(known)[i], wanted->devices, wanted->device_count))
            kiln_add(joined, BYTES_OF(devices_of(known)[i]));
    cl_uint others = joined->bad ? 0 : (joined->size - own_size) / sizeof(cl_device_id);
    if (others && strcmp(kiln_text(&known->options), options) != 0) {
        clBuildProgram(known->handle, others, (void *)(joined->data + own_size),
                       kiln_text(&known->options), NULL, NULL);
        return !(known->was_built_by_driver = 1);
    }
    if (others) wanted->devices = (void *)joined->data, wanted->device_count += others;
    return !known->was_built_by_driver || joined->size == all_size;
}

/* Returns whether the answer settles the step, which then has the error `*error`. */
static int settle(program *known, answer given, const char *options, const request *wanted,
                  cl_int failure, cl_int *error) {
    if (given.outcome == FOR_THE_DRIVER) return kiln_free(&given.log), 0;
    remember_build(known, given.outcome == ANSWERED ? BUILT : FAILED, given, options, wanted);
    *error = given.outcome == ANSWERED ? CL_SUCCESS : failure;
    return 1;
}

static cl_int CL_API_CALL on_build(cl_program handle, cl_uint count, const cl_device_id *devices,
                                   const char *given_options, notify *done, void *data) {
    TIMED("build");
    const char *options = given_options ? given_options : "";
    request wanted = {0};
    kiln_buffer all = kiln_empty_buffer(), joined = kiln_empty_buffer();
    program *known = start_request(handle, count, devices, done || !data, &wanted, &all);
    cl_int error = CL_INVALID_OPERATION;
    if (!known) {
        error = clBuildProgram(handle, count, devices, given_options, done, data);
    } else if (!__atomic_load_n(&known->kernels, __ATOMIC_RELAXED)) {
        int can_answer = covers_earlier_builds(known, options, &wanted, &joined, all.size);
        forget_build(known);
        list_free(&known->units);
        add_unit(&wanted.units, kiln_view(&known->source), options, &(list){0});
        if (!can_answer && settings.bundle.size)
            note("miss", "options", "the program's devices are built with different options");
        answer given = can_answer ? before_driver(&wanted) : (answer){FOR_THE_DRIVER};
        if (!settle(known, given, options, &wanted, CL_BUILD_PROGRAM_FAILURE, &error)) {
            kiln_buffer own = driver_options(options);
            /* A recording needs the result, which a build with a callback may not have yet. */
            error = clBuildProgram(handle, wanted.device_count, wanted.devices, kiln_text(&own),
                                   records() ? NULL : done, records() ? NULL : data);
            known->was_built_by_driver |= !error;
            settle(known, after_driver(&wanted, error), options, &wanted, error, &error);
            if (!records()) done = NULL;
            kiln_free(&own);
        }
        if (done && (!error || error == CL_BUILD_PROGRAM_FAILURE)) done(handle, data);
    }
    request_free(&wanted);
    kiln_free(&all);
    kiln_free(&joined);
    return error;
}

static void keep_inputs(program *of, cl_uint count, const cl_program *inputs) {
    for (cl_uint i = 0; i < count; i++)
        if (kiln_add(&of->inputs, BYTES_OF(inputs[i]))) on_retain_program(inputs[i]);
}

static cl_program link_by_driver(const request *wanted, const char *options, cl_uint count,
                                 const cl_program *inputs, notify *done, void *data, cl_int *error);

/* Has the driver do a deferred step. Returns the handle that it knows the result by. */
static cl_program realise(cl_program handle) {
    static int busy; /* several threads may link one object */
    program *known = find_program(handle);
    if (!known) return handle;
    while (!known->is_library && __atomic_exchange_n(&busy, 1, __ATOMIC_ACQUIRE)) yield();
    if (known->state == DEFERRED && known->is_library && !known->substitute.program) {
        request wanted = {NULL, devices_of(known), device_count(known)};
        clGetProgramInfo(handle, CL_PROGRAM_CONTEXT, sizeof wanted.context, &wanted.context, NULL);
        cl_program library = link_by_driver(&wanted, kiln_text(&known->options), input_count(known),
                                            inputs_of(known), NULL, NULL, NULL);
        if (library && !__sync_bool_compare_and_swap(&known->substitute.program, NULL, library))
            clReleaseProgram(library);
    } else if (known->state == DEFERRED && !known->is_library) {
        const cl_uint count = input_count(known);
        const char **names = calloc(count + 1, sizeof *names);
        strings rest = strings_of(&known->header_names);
        for (cl_uint i = 0; names && rest.count; i++) names[i] = kiln_chars(next_string(&rest));
        kiln_buffer options = driver_options(kiln_text(&known->options));
        clCompileProgram(handle, device_count(known), devices_of(known), kiln_text(&options), count,
                         count ? inputs_of(known) : NULL, count ? names : NULL, NULL, NULL);
        known->state = THE_DRIVER_S;
        kiln_free(&options);
        free(names);
    }
    if (!known->is_library) __atomic_store_n(&busy, 0, __ATOMIC_RELEASE);
    return known->is_library && known->substitute.program ? known->substitute.program : handle;
}

static cl_program link_by_driver(const request *wanted, const char *options, cl_uint count,
                                 const cl_program *inputs, notify *done, void *data,
                                 cl_int *error) {
    cl_program *real = calloc(count, sizeof *real), linked = NULL;
    kiln_buffer own = driver_options(options);
    for (cl_uint i = 0; real && i < count; i++) real[i] = realise(inputs[i]);
    if (real)
        linked = clLinkProgram(wanted->context, wanted->device_count, wanted->devices,
                               kiln_text(&own), count, real, done, data, error);
    else if (error) *error = CL_OUT_OF_HOST_MEMORY;
    kiln_free(&own);
    free(real);
    return linked;
}

/* Returns 0 if one of them is not a program from source. */
static int read_headers(list *headers, cl_uint count, const cl_program *programs,
                        const char **names) {
    for (cl_uint i = 0; i < count; i++) {
        program *header = find_program(programs[i]);
        kiln_buffer pair = kiln_empty_buffer();
        if (!header || !names[i]) return 0;
        kiln_add_string(&pair, kiln_span_of_text(names[i]));
        kiln_add_string(&pair, kiln_view(&header->source));
        list_add(headers, kiln_view(&pair));
        kiln_free(&pair);
    }
    return 1;
}

static int is_worth_deferring(const list *unit) {
    if (settings.compiles || settings.identity.size) return 1;
    return !records() && bundle_is_usable() && has_unit(&shipped.programs, unit);
}

static cl_int CL_API_CALL on_compile(cl_program handle, cl_uint count, const cl_device_id *devices,
                                     const char *given_options, cl_uint header_count,
                                     const cl_program *header_programs, const char **header_names,
                                     notify *done, void *data) {
    TIMED("compile");
    const char *options = given_options ? given_options : "";
    request wanted = {0};
    list headers = {0};
    kiln_buffer all = kiln_empty_buffer();
    int is_valid = (done || !data) && !header_count == !header_programs &&
                   !header_count == !header_names &&
                   read_headers(&headers, header_count, header_programs, header_names);
    program *known = start_request(handle, count, devices, is_valid, &wanted, &all);
    cl_int error = known && known->kernels ? CL_INVALID_OPERATION : CL_SUCCESS;
    if (known && !error) {
        forget_build(known);
        list_free(&known->units);
        add_unit(&known->units, kiln_view(&known->source), options, &headers);
        wanted.units = known->units;
        if (is_worth_deferring(&known->units)) {
            remember_build(known, DEFERRED, (answer){FOR_THE_DRIVER}, options, &wanted);
            keep_inputs(known, header_count, header_programs);
            for (cl_uint i = 0; i < header_count; i++)
                list_add(&known->header_names, kiln_span_of_text(header_names[i]));
        } else if (settings.is_strict && settings.bundle.size) {
            settle(known, answer_from_bundle(&wanted), options, &wanted, CL_COMPILE_PROGRAM_FAILURE,
                   &error);
        }
    }
    if (!known || (!error && known->state == THE_DRIVER_S))
        error = clCompileProgram(handle, count, devices, given_options, header_count,
                                 header_programs, header_names, done, data);
    else if (done && error != CL_INVALID_OPERATION) done(handle, data);
    list_free(&headers);
    kiln_free(&all);
    return error;
}

/* Returns 0 unless each input is an object or a library that was compiled from source here. */
static int gather_units(list *units, cl_uint count, const cl_program *inputs,
                        int *any_is_deferred) {
    for (cl_uint i = 0; i < count; i++) {
        program *input = find_program(inputs[i]);
        if (!input || !input->units.count || input->state == FAILED) return 0;
        for (strings own = strings_of(&input->units); own.count;)
            list_add(units, next_string(&own));
        *any_is_deferred |= input->state == DEFERRED;
    }
    return 1;
}

/* A handle for a link's result that the driver has no part in. */
static program *placeholder(cl_context context) {
    const char *nothing = " ";
    return track(clCreateProgramWithSource(context, 1, &nothing, NULL, NULL));
}

static cl_program linked_result(answer given, const char *options, const request *wanted,
                                cl_int *error) {
    if (given.outcome == FOR_THE_DRIVER) return kiln_free(&given.log), NULL;
    program *made = given.program ? track(given.program) : placeholder(wanted->context);
    if (made) settle(made, given, options, wanted, CL_LINK_PROGRAM_FAILURE, error);
    /* PyOpenCL releases a failed link's program once for each copy of its exception. */
    for (int i = 0; made && made->state == FAILED && i < 4; i++) on_retain_program(made->handle);
    return made ? made->handle : given.program;
}

static cl_program link_library(request *wanted, int is_deferred, const char *options, cl_uint count,
                               const cl_program *inputs, cl_int *error) {
    cl_program real =
        is_deferred ? NULL : link_by_driver(wanted, options, count, inputs, NULL, NULL, error);
    program *made = is_deferred ? placeholder(wanted->context) : *error ? NULL : track(real);
    if (!made) return real;
    if (is_deferred) {
        remember_build(made, DEFERRED, (answer){FOR_THE_DRIVER}, options, wanted);
        keep_inputs(made, count, inputs);
    }
    made->is_library = 1;
    made->units = wanted->units;
    wanted->units = (list){0};
    return made->handle;
}

static cl_program link_executable(request *wanted, const char *options, cl_uint count,
                                  const cl_program *inputs, cl_int *error) {
    list folders = new_folders();
    split_options(options, &wanted->link_options, &folders);
    list_free(&folders);
    cl_program linked = linked_result(before_driver(wanted), options, wanted, error);
    if (linked) return linked;
    linked = link_by_driver(wanted, options, count, inputs, NULL, NULL, error);
    cl_program stand_in = linked_result(after_driver(wanted, *error), options, wanted, error);
    if (stand_in && linked) clReleaseProgram(linked);
    return stand_in ? stand_in : linked;
}

static cl_program CL_API_CALL on_link(cl_context context, cl_uint device_count,
                                      const cl_device_id *devices, const char *given_options,
                                      cl_uint count, const cl_program *inputs, notify *done,
                                      void *data, cl_int *error_out) {
    TIMED("link");
    const char *options = given_options ? given_options : "";
    request wanted = {context, devices, device_count};
    int is_deferred = 0;
    if (!count || !inputs)
        return clLinkProgram(context, device_count, devices, given_options, count, inputs, done,
                             data, error_out);
    if (!device_count != !devices || (data && !done) ||
        !gather_units(&wanted.units, count, inputs, &is_deferred)) {
        request_free(&wanted);
        return link_by_driver(&wanted, options, count, inputs, done, data, error_out);
    }
    kiln_buffer all = kiln_empty_buffer();
    if (!devices) {
        wanted.device_count = kiln_ask_program(*inputs, CL_PROGRAM_DEVICES, &all) / sizeof *devices;
        wanted.devices = (void *)all.data;
    }
    cl_int error = CL_SUCCESS;
    cl_program linked = kiln_has_option(options, "-create-library")
                            ? link_library(&wanted, is_deferred, options, count, inputs, &error)
                            : link_executable(&wanted, options, count, inputs, &error);
    if (error_out) *error_out = error;
    if (linked && done) done(linked, data);
    request_free(&wanted);
    kiln_free(&all);
    return linked;
}
