#include "shipped.h"

#include "findings.h"
#include "images.h"
#include "misses.h"
#include "nearest.h"
#include "server.h"
#include "settings.h"

#define REFERENCE_START "\211CLREF\r\n"

static struct {
    catalogue programs;
    kiln_buffer fault; /* why it cannot be used at all */
    kiln_byte key[CLKILN_KEY_SIZE], public_key[CLKILN_KEY_SIZE];
    clkiln_options options;
    int has_complained;
} shipped;

static void complain_once(const char *fault) {
    if (__atomic_exchange_n(&shipped.has_complained, 1, __ATOMIC_RELAXED)) return;
    fprintf(stderr, "clkiln: %s; %s\n", fault,
            settings.is_strict ? "builds fail" : "the driver compiles instead");
}

/* A key that is built in cannot be replaced. The variable names a key file. */
static kiln_byte *read_key(const char *own, const char *variable, kiln_byte *key,
                           kiln_status *status) {
    kiln_buffer path = {0}, text = {.secret = 1};
    kiln_span file;
    if (*own) return clkiln_parse_key(own, key) ? key : NULL;
    if (!kiln_add_variable(&path, variable)) return NULL;
    if (!kiln_map(kiln_text(&path), &file)) kiln_add(&text, file), kiln_unmap(file);
    int ok = clkiln_parse_key(kiln_text(&text), key) ||
             kiln_fail(status, CLKILN_NEEDS_KEY, "%s does not name a file with that kind of key",
                       variable);
    kiln_free(&path);
    kiln_free(&text);
    return ok ? key : NULL;
}

void read_keys(clkiln_options *into, kiln_status *status) {
    into->key = read_key(built_in.key, "CLKILN_KEY", shipped.key, status);
    into->public_key =
        read_key(built_in.public_key, "CLKILN_PUBLIC_KEY", shipped.public_key, status);
}

static int only_records(void) { return !settings.bundle.size && !settings.is_strict; }

static void open_bundle(void) {
    if (only_records()) return kiln_print(&shipped.fault, "there is no bundle");
    clkiln_report report;
    kiln_status status = kiln_success();
    if (!settings.bundle.size)
        kiln_fail(&status, CLKILN_CANNOT_READ, "CLKILN_STRICT is set, and CLKILN_BUNDLE is not");
    shipped.programs.bundle = clkiln_open_file(kiln_text(&settings.bundle), &report);
    if (shipped.programs.bundle) read_catalogue(&shipped.programs, &status);
    else kiln_fail(&status, report.error, "%s", report.text);
    clkiln_free_report(&report);
    read_keys(&shipped.options, &status);
    shipped.fault = status.text;
    if (status.error) complain_once(kiln_text(&shipped.fault));
}

static int has_key(void) {
    kiln_buffer path = {0};
    const int has = (*built_in.bundle || kiln_add_variable(&path, "CLKILN_BUNDLE")) &&
                    (*built_in.key || kiln_add_variable(&path, "CLKILN_KEY"));
    kiln_free(&path);
    return has;
}

/* As soon as the library is loaded, since a loader starts the drivers before its layers. */
__attribute__((constructor)) static void switch_caches_off(void) {
    if (!has_key()) return;
    set_variable("CUDA_CACHE_DISABLE", "1");
    set_variable("NEO_CACHE_PERSISTENT", "0");
    set_variable("MESA_SHADER_CACHE_DISABLE", "true");
    set_variable("AMD_COMGR_CACHE", "0");
    set_variable("POCL_KERNEL_CACHE", "0");
}

static void check_for_key(void) {
    switch_caches_off(); /* the application may have set the key itself */
    if (has_key()) set_to_scratch_folder("POCL_CACHE_DIR"); /* it writes there even so */
}

void keep_out_of_drivers_caches(void) {
    static first_time checked;
    once(&checked, check_for_key);
}

static int bundle_is_usable(void) {
    static first_time opened;
    once(&opened, open_bundle);
    return !shipped.fault.size;
}

const catalogue *shipped_programs(void) { return bundle_is_usable() ? &shipped.programs : NULL; }

void look_up_in_bundle(reading *asked) {
    if (bundle_is_usable()) return find_fits(&shipped.programs, asked);
    asked->miss.kind = "bundle";
    kiln_add(&asked->miss.text, kiln_view(&shipped.fault));
}

answer missed(const char *kind, const char *text) {
    answer given = {settings.is_strict ? REFUSED : FOR_THE_DRIVER};
    note("miss", kind, text);
    if (only_records()) return given;
    kiln_print(&given.log, "clkiln: the bundle cannot answer this build: %s\n", text);
    return given;
}

/* It changes with the program's record, and with each of its images. */
static digest digest_of_program(uint32_t number) {
    const clkiln_bundle *bundle = shipped.programs.bundle;
    const kiln_byte *program = kiln_program_at(bundle, number);
    kiln_buffer all = {0};
    kiln_add_string(&all, kiln_string_at(bundle, program + KILN_NAME));
    kiln_add(&all, kiln_span_of(program + KILN_KERNELS + 8, 8)); /* the table's size and checksum */
    for (uint32_t i = 0; i < kiln_u32(program + KILN_IMAGE_COUNT); i++) {
        const size_t index = kiln_u32(program + KILN_FIRST_IMAGE) + i;
        const kiln_byte *image = bundle->images + index * bundle->image_size;
        kiln_add_string(&all, kiln_string_at(bundle, image + KILN_DESCRIPTION));
        kiln_add(&all, kiln_span_of(image + KILN_DIGEST, KILN_HASH_SIZE));
    }
    digest hash = digest_of(kiln_view(&all));
    kiln_free(&all);
    return hash;
}

/* Its start, S(the program's name, its digest, late values), and the digest of all that. */
static void add_reference(kiln_buffer *to, const choice *chosen) {
    const digest program = digest_of_program(chosen->program);
    kiln_add(to, kiln_span_of_text(REFERENCE_START));
    kiln_add_string(to, kiln_span_of_text(clkiln_program_name(chosen->bundle, chosen->program)));
    kiln_add_string(to, BYTES_OF(program));
    kiln_add_string(to, chosen->values);
    const digest check = digest_of(kiln_view(to));
    kiln_add(to, BYTES_OF(check));
}

static cl_int load_with_references(choice *chosen, cl_context context, const cl_device_id *devices,
                                   cl_uint count, kiln_buffer *substitutes, kiln_buffer *why) {
    size_t first = ITEM_COUNT(substitute, *substitutes);
    const cl_int error = load_choice(chosen, context, devices, count, substitutes, why);
    for (; first < ITEM_COUNT(substitute, *substitutes); first++) {
        substitute *own = &ITEMS(substitute, *substitutes)[first];
        own->has_no_binary = 1;
        add_reference(&own->reference, chosen);
    }
    return error;
}

static choice choice_of(uint32_t program, kiln_span values, kiln_buffer *taken) {
    const clkiln_bundle *bundle = shipped.programs.bundle;
    return (choice){bundle, program, shipped.options, values, !settings.is_strict, taken};
}

static void note_hit(const char *program, const char *how, const kiln_buffer *taken) {
    kiln_buffer detail = {0};
    kiln_print(&detail, "%sbundle %s; id %s%s", how, kiln_text(&settings.bundle),
               clkiln_bundle_id(shipped.programs.bundle), kiln_text(taken));
    note("hit", program, kiln_text(&detail));
    if (settings.checks)
        note_checked_image(clkiln_bundle_id(shipped.programs.bundle), kiln_text(taken));
    kiln_free(&detail);
}

int is_reference(kiln_span binary) { return starts_with(binary, REFERENCE_START); }

const char *program_referred_to(kiln_span reference) {
    kiln_skip(&reference, strlen(REFERENCE_START));
    return kiln_chars(kiln_take_string(&reference));
}

int load_reference(kiln_span reference, cl_context context, const cl_device_id *devices,
                   cl_uint count, kiln_buffer *substitutes) {
    kiln_span rest = reference;
    kiln_buffer why = {0}, taken = {0};
    kiln_skip(&rest, strlen(REFERENCE_START));
    const kiln_span name = kiln_take_string(&rest), wanted = kiln_take_string(&rest);
    const kiln_span values = kiln_take_string(&rest);
    const digest check = digest_of(part_of(reference, 0, reference.size - rest.size));
    int is_loaded = 0, is_whole = !rest.bad && rest.size >= DIGEST_SIZE &&
                                  digest_is(&check, part_of(rest, 0, DIGEST_SIZE));
    if (is_whole && settings.task == SERVING && bundle_is_usable()) {
        const clkiln_bundle *bundle = shipped.programs.bundle;
        for (uint32_t i = 0; !is_loaded && i < bundle->program_count; i++) {
            if (strcmp(clkiln_program_name(bundle, i), kiln_chars(name)) != 0) continue;
            const digest own = digest_of_program(i);
            choice chosen = choice_of(i, values, &taken);
            is_loaded = digest_is(&own, wanted) &&
                        !load_with_references(&chosen, context, devices, count, substitutes, &why);
        }
    }
    if (is_loaded) note_hit(kiln_chars(name), "by reference; ", &taken);
    else note("stale", kiln_chars(name), kiln_text(&why));
    kiln_free(&taken);
    kiln_free(&why);
    return is_loaded;
}

/* A program whose every unit is the application's. */
typedef struct {
    uint32_t program;
    int has_unseen_headers;
    kiln_buffer values;
} match;

static const fit *fit_of(const reading *one, uint32_t program, uint32_t unit) {
    const fit *fits = ITEMS(fit, one->fits);
    size_t at = 0, count = ITEM_COUNT(fit, one->fits);
    for (size_t end = count, middle; at < end;) {
        middle = (at + end) / 2;
        if (fits[middle].program < program) at = middle + 1;
        else end = middle;
    }
    while (at < count && fits[at].program == program && fits[at].unit != unit) at++;
    return at < count && fits[at].program == program ? &fits[at] : NULL;
}

static int is_match(const request *wanted, match *found, miss *why) {
    const record *recorded = &shipped.programs.records[found->program];
    int is_same = recorded->units.count == READING_COUNT(wanted);
    for (uint32_t i = 0; is_same && i < READING_COUNT(wanted); i++) {
        const reading *one = READINGS(wanted)[i];
        const fit *own = fit_of(one, found->program, i);
        if (!(is_same = own != NULL)) break;
        found->has_unseen_headers |= own->has_unseen_headers;
        kiln_add(&found->values,
                 part_of(kiln_view(&one->values), own->values_start, own->values_end));
    }
    if (is_same && same_link_words(recorded, &wanted->link_words)) return !found->values.bad;
    if (why->kind && !is_same) return 0;
    kiln_free(&why->text);
    blame(why, is_same ? "options" : "link", &shipped.programs, found->program);
    if (is_same)
        print_option_difference(&why->text, strings_of(&wanted->link_words), recorded->link_words);
    else
        kiln_print(&why->text, "; it is made of %u sources, which are others or in another order",
                   (unsigned)recorded->units.count);
    return 0;
}

static void free_matches(kiln_buffer *matches) {
    for (size_t i = 0; i < ITEM_COUNT(match, *matches); i++)
        kiln_free(&ITEMS(match, *matches)[i].values);
    kiln_free(matches);
}

/* Programs for several devices have one record. With headers unseen, others would be a guess. */
static int is_a_guess(const kiln_buffer *matches) {
    const match *all = ITEMS(match, *matches);
    const record *records = shipped.programs.records;
    for (size_t i = 1; i < ITEM_COUNT(match, *matches) && all->has_unseen_headers; i++) {
        strings first = records[all->program].units, other = records[all[i].program].units;
        while (first.count)
            if (!kiln_same(next_string(&first), next_string(&other))) return 1;
    }
    return 0;
}

/* In the bundle's order. Those whose headers have all been seen put the others aside. */
static kiln_buffer find_matches(const request *wanted, miss *why) {
    kiln_buffer seen = {0}, unseen = {0};
    const reading *rarest = *READINGS(wanted);
    for (size_t i = 1; i < READING_COUNT(wanted); i++)
        if (READINGS(wanted)[i]->fits.size < rarest->fits.size) rarest = READINGS(wanted)[i];
    const fit *fits = ITEMS(fit, rarest->fits);
    for (size_t i = 0; i < ITEM_COUNT(fit, rarest->fits); i++) {
        match found = {fits[i].program};
        if ((i && fits[i - 1].program == found.program) || !is_match(wanted, &found, why) ||
            !kiln_add(found.has_unseen_headers ? &unseen : &seen, BYTES_OF(found)))
            kiln_free(&found.values);
    }
    if (!rarest->fits.size) {
        why->kind = rarest->miss.kind;
        kiln_add(&why->text, kiln_view(&rarest->miss.text));
    } else if (!seen.size && is_a_guess(&unseen)) {
        why->kind = "headers";
        kiln_free(&why->text);
        kiln_print(&why->text,
                   "several programs differ only in their headers; ship stubs of those");
        free_matches(&unseen);
    }
    free_matches(seen.size ? &unseen : &seen);
    return seen.size ? seen : unseen;
}

static const char *kind_of_miss(cl_int error, const choice *chosen) {
    if (error == CLKILN_NO_IMAGE) return chosen->passed_over_source ? "embedded" : "image";
    return error == CLKILN_BAD_VALUE ? "options" : "bundle";
}

/* Returns 1 with the first of the matches that serves all these devices. */
static int load_first(const kiln_buffer *matches, cl_context context, const cl_device_id *devices,
                      cl_uint count, answer *given, choice *chosen, miss *why) {
    cl_int error = CLKILN_NO_IMAGE;
    for (size_t i = 0; error == CLKILN_NO_IMAGE && i < ITEM_COUNT(match, *matches); i++) {
        const match *one = &ITEMS(match, *matches)[i];
        const int took_source = chosen->took_source;
        *chosen = choice_of(one->program, kiln_view(&one->values), chosen->taken);
        chosen->took_source = took_source;
        kiln_free(&why->text);
        error = settings.rehearses ? choose_on_server(chosen, &why->text)
                                   : load_with_references(chosen, context, devices, count,
                                                          &given->substitutes, &why->text);
        why->kind = kind_of_miss(error, chosen);
        if (error && !strcmp(why->kind, "bundle")) complain_once(kiln_text(&why->text));
    }
    return !error;
}

/* Under `exec --as` the device at hand builds the source, or for a stub takes its own image. */
static void answer_at_hand(const request *wanted, const kiln_buffer *matches, answer *given) {
    int has_stub = 0;
    for (size_t i = 0; i < READING_COUNT(wanted); i++) has_stub |= READINGS(wanted)[i]->has_stub;
    for (size_t i = 0; has_stub && i < ITEM_COUNT(match, *matches); i++) {
        const match *one = &ITEMS(match, *matches)[i];
        choice chosen = choice_of(one->program, kiln_view(&one->values), NULL);
        if (!load_with_references(&chosen, wanted->context, DEVICES(wanted), DEVICE_COUNT(wanted),
                                  &given->substitutes, NULL))
            return;
    }
    given->outcome = has_stub ? REFUSED : FOR_THE_DRIVER;
    if (has_stub)
        kiln_print(&given->log, "clkiln: that GPU would be served, but this is a stub, and the "
                                "bundle has no image for the device at hand\n");
}

answer answer_from_bundle(const request *wanted) {
    answer given = {ANSWERED};
    miss why = {0};
    kiln_buffer taken = {0};
    choice chosen = {.taken = &taken};
    const cl_uint count = DEVICE_COUNT(wanted);
    kiln_buffer matches = find_matches(wanted, &why);
    int is_loaded =
        load_first(&matches, wanted->context, DEVICES(wanted), count, &given, &chosen, &why);
    if (!is_loaded && count > 1) { /* each device may have a program of its own */
        is_loaded = 1;
        for (cl_uint i = 0; is_loaded && i < count; i++)
            is_loaded = load_first(&matches, wanted->context, DEVICES(wanted) + i, 1, &given,
                                   &chosen, &why);
    }
    const char *name = is_loaded ? clkiln_program_name(chosen.bundle, chosen.program) : "";
    if (!is_loaded) free_answer(&given), given = missed(why.kind ?: "bundle", kiln_text(&why.text));
    else if (chosen.took_source) note("miss", "embedded", name);
    else note_hit(name, "", &taken);
    if (is_loaded && settings.rehearses) answer_at_hand(wanted, &matches, &given);
    if (!is_loaded || chosen.took_source) record_miss(wanted);
    kiln_free(&taken);
    free_matches(&matches);
    kiln_free(&why.text);
    return given;
}
