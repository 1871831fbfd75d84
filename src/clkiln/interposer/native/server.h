/* Puts requests to the `clkiln record` or `clkiln exec --compile` that started the application.
 *
 * A question is S(verb), list(units), list(link options), and a list with each device's answers.
 * A reply is u32 outcome, S(log), and S(a bundle, or the source of a stand-in).
 */

/* What tells which target a device takes. Each is stored as u32 query, S(answer). */
static void add_device(list *devices, cl_device_id device) {
    static const cl_uint queries[] = {DEVICE_QUERIES};
    kiln_buffer answers = kiln_empty_buffer();
    kiln_device asked = {device};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        kiln_span value = kiln_ask(&asked, KILN_DEVICE, queries[i]);
        if (!value.bad) add_u32(&answers, queries[i]), kiln_add_string(&answers, value);
    }
    list_add(devices, kiln_view(&answers));
    for (size_t i = 0; i < asked.answer_count; i++) kiln_free(&asked.answers[i].value);
    kiln_free(&answers);
}

static void take_bundle(kiln_span bytes, const request *wanted, answer *given) {
    clkiln_bundle *bundle = clkiln_open_memory(bytes.data, bytes.size, NULL);
    if (!bundle || load(bundle, 0, (clkiln_options){.no_cache = 1}, wanted, given))
        given->outcome = REFUSED;
    clkiln_close(bundle);
}

static void take_stand_in(kiln_span source, const request *wanted, answer *given) {
    const char *text = kiln_chars(source);
    given->program = clCreateProgramWithSource(wanted->context, 1, &text, NULL, NULL);
    if (!given->program) given->outcome = FOR_THE_DRIVER;
    else clBuildProgram(given->program, wanted->device_count, wanted->devices, "", NULL, NULL);
}

/* Once the server has ended, as for a process that outlives it, all goes to the driver. */
static answer ask_server(const char *verb, const request *wanted) {
    answer given = {FOR_THE_DRIVER};
    kiln_buffer question = kiln_empty_buffer(), reply = kiln_empty_buffer();
    list devices = {0};
    for (cl_uint i = 0; settings.compiles && i < wanted->device_count; i++)
        add_device(&devices, wanted->devices[i]);
    kiln_add_string(&question, kiln_span_of_text(verb));
    add_list(&question, &wanted->units);
    add_list(&question, &wanted->link_options);
    add_list(&question, &devices);
    if (!question.bad && exchange(kiln_text(&settings.server), kiln_view(&question), &reply)) {
        kiln_span from = kiln_view(&reply);
        given.outcome = (int)kiln_take_u32(&from);
        kiln_add(&given.log, kiln_take_string(&from));
        if (given.outcome == ANSWERED)
            (settings.compiles ? take_bundle : take_stand_in)(kiln_take_string(&from), wanted,
                                                              &given);
    }
    list_free(&devices);
    kiln_free(&question);
    kiln_free(&reply);
    return given;
}
