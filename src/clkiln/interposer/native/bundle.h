/* Answers requests from the bundle that CLKILN_BUNDLE names. */

static struct {
    catalogue programs;
    kiln_buffer fault; /* why it cannot be used at all */
    kiln_byte key[CLKILN_KEY_SIZE], public_key[CLKILN_KEY_SIZE];
    int has_key, has_public_key, has_complained;
} shipped;

static void complain_once(const char *fault) {
    if (__atomic_exchange_n(&shipped.has_complained, 1, __ATOMIC_RELAXED)) return;
    fprintf(stderr, "clkiln: %s; %s\n", fault,
            settings.is_strict ? "builds fail" : "the driver compiles instead");
}

/* A key that is built in cannot be replaced. The variable names a key file. */
static int read_key(const char *built_in, const char *variable, kiln_byte *key,
                    kiln_status *status) {
    kiln_buffer path = kiln_empty_buffer(), text = kiln_empty_buffer();
    kiln_span file;
    if (*built_in) return clkiln_parse_key(built_in, key);
    if (!kiln_add_variable(&path, variable)) return 0;
    text.secret = 1;
    if (!kiln_map(kiln_text(&path), &file)) kiln_add(&text, file), kiln_unmap(file);
    int ok = clkiln_parse_key(kiln_text(&text), key) ||
             kiln_fail(status, CLKILN_NEEDS_KEY, "%s does not name a file with that kind of key",
                       variable);
    kiln_free(&path);
    kiln_free(&text);
    return ok;
}

static void open_bundle(void) {
    clkiln_report report;
    kiln_status status = kiln_success();
    shipped.programs.bundle = clkiln_open_file(kiln_text(&settings.bundle), &report);
    if (shipped.programs.bundle) read_records(&shipped.programs, &status);
    else kiln_fail(&status, report.error, "%s", report.text);
    clkiln_free_report(&report);
    shipped.has_key = read_key(BUILT_IN_KEY, "CLKILN_KEY", shipped.key, &status);
    shipped.has_public_key =
        read_key(BUILT_IN_PUBLIC_KEY, "CLKILN_PUBLIC_KEY", shipped.public_key, &status);
    shipped.fault = status.text;
    if (status.error) complain_once(kiln_text(&shipped.fault));
}

static int bundle_is_usable(void) {
    static once_flag opened = ONCE_FLAG;
    once(&opened, open_bundle);
    return !shipped.fault.size;
}

/* Returns an error of clkiln.h's, and then says why in the answer's log. */
static cl_int load(const clkiln_bundle *bundle, size_t index, clkiln_options options,
                   const request *wanted, answer *given) {
    clkiln_report report;
    options.program = clkiln_program_name(bundle, index);
    options.variant = clkiln_program_variant(bundle, index);
    options.devices = wanted->devices;
    options.device_count = wanted->device_count;
    given->program = clkiln_load(wanted->context, bundle, &options, &report);
    if (given->program) {
        given->outcome = ANSWERED;
        given->kernels = clkiln_get_kernels(bundle, options.program, options.variant,
                                            &given->kernel_count, NULL);
    } else {
        kiln_print(&given->log, "%s", report.text);
    }
    clkiln_free_report(&report);
    return report.error;
}

static answer answer_from_bundle(const request *wanted) {
    answer given = {FOR_THE_DRIVER};
    match found = {0, "bundle"};
    if (bundle_is_usable())
        found = find_match(&shipped.programs, wanted,
                           settings.is_strict || settings.log.size ? &given.log : NULL);
    else kiln_add(&given.log, kiln_view(&shipped.fault));
    if (!found.difference) {
        clkiln_options options = {.key = shipped.has_key ? shipped.key : NULL,
                                  .public_key = shipped.has_public_key ? shipped.public_key : NULL};
        options.values = (void *)found.late.values.data;
        options.value_count = late_value_count(&found.late);
        cl_int error = load(shipped.programs.bundle, found.index, options, wanted, &given);
        free_late_values(&found.late);
        if (!error) {
            note("hit", clkiln_program_name(shipped.programs.bundle, found.index), "");
            return given;
        }
        if (error == CL_INVALID_VALUE)
            return given; /* a wrong device, for which it has the error */
        found.difference = error == CLKILN_NO_IMAGE ? "image" : "bundle";
        if (error != CLKILN_NO_IMAGE) complain_once(kiln_text(&given.log));
    }
    note("miss", found.difference, kiln_text(&given.log));
    if (settings.is_strict) {
        kiln_buffer cause = given.log;
        given = (answer){REFUSED};
        kiln_print(&given.log, "clkiln: the bundle cannot answer this build: %s\n",
                   kiln_text(&cause));
        kiln_free(&cause);
    }
    return given;
}
