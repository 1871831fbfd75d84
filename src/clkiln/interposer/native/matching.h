/* Finds the bundle's program that was recorded from the same source, options and headers. */

enum { ANY_FOLDER = 0xFFFFFFFF, HIDDEN_OPTION = 2 };

/* How near a recorded program is, the furthest first. */
enum { OTHER_SOURCE, OTHER_OPTIONS, OTHER_HEADERS, SAME };
static const char *const DIFFERENCES[] = {"source", "options", "headers"};

typedef struct {
    kiln_span source;
    strings options, folders;
    list given_headers; /* each as an option: its name and digest */
    digest hash;
    int is_hashed, is_stub;
} asked_unit;

typedef struct {
    kiln_span hash;
    uint32_t size;
    strings options, given_headers, headers;
} recorded_unit;

static asked_unit read_asked(kiln_span from) {
    asked_unit unit = {kiln_take_string(&from)};
    unit.options = take_strings(&from);
    unit.folders = take_strings(&from);
    for (strings given = take_strings(&from); given.count;) {
        kiln_span header = next_string(&given), name = kiln_take_string(&header);
        kiln_span text = kiln_take_string(&header);
        kiln_buffer word = kiln_empty_buffer();
        digest hash;
        if (!read_stub(text, &hash)) hash = digest_of(text);
        kiln_print(&word, "%s:", kiln_chars(name));
        kiln_print_hex(&word, kiln_span_of(hash.bytes, DIGEST_SIZE));
        list_add(&unit.given_headers, kiln_view(&word));
        kiln_free(&word);
    }
    unit.is_hashed = unit.is_stub = read_stub(unit.source, &unit.hash);
    return unit;
}

static recorded_unit read_recorded(kiln_span from) {
    recorded_unit unit = {kiln_take_string(&from)};
    unit.size = kiln_take_u32(&from);
    unit.options = take_strings(&from);
    unit.given_headers = take_strings(&from);
    unit.headers = take_strings(&from);
    return unit;
}

/* Most misses are told by the size, and hash nothing. */
static int same_source(asked_unit *asked, const recorded_unit *recorded) {
    if (!asked->is_stub && asked->source.size != recorded->size) return 0;
    if (!asked->is_hashed) asked->hash = digest_of(asked->source), asked->is_hashed = 1;
    return digest_is(&asked->hash, recorded->hash);
}

static int is_hidden(kiln_span recorded) {
    return recorded.size && recorded.data[0] == HIDDEN_OPTION;
}

static int same_option(kiln_span asked, kiln_span recorded, int is_single) {
    clkiln_value value;
    if (is_late(recorded)) return takes_value(asked, recorded, is_single, &value);
    if (!is_hidden(recorded)) return kiln_same(asked, recorded);
    digest hash = digest_of(asked);
    return digest_is(&hash, kiln_span_of(recorded.data + 1, recorded.size - 1));
}

/* At how many places the two differ. */
static size_t option_distance(strings asked, strings recorded) {
    const int is_single = has_single_constants(asked);
    size_t distance = 0;
    while (asked.count && recorded.count)
        distance += !same_option(next_string(&asked), next_string(&recorded), is_single);
    return distance + asked.count + recorded.count;
}

static void print_option(kiln_buffer *why, kiln_span option) {
    if (is_hidden(option)) return kiln_print(why, " (a hidden one)");
    kiln_print(why, " ");
    for (size_t at = 0, in_mark = 0; at < option.size; at++) {
        if (option.data[at] == 1 && (in_mark = !in_mark)) kiln_print(why, "FOLDER");
        else if (!in_mark && option.data[at] >= ' ') kiln_print(why, "%c", option.data[at]);
    }
}

/* Prints those of `own` that `other` lacks. Returns how many there are. */
static size_t print_own_options(kiln_buffer *why, const char *lead, strings own, strings other,
                                int own_is_asked) {
    const int is_single = has_single_constants(own_is_asked ? own : other);
    size_t count = 0;
    while (own.count) {
        kiln_span option = next_string(&own);
        int is_shared = 0;
        for (strings rest = other; rest.count && !is_shared;)
            is_shared = own_is_asked ? same_option(option, next_string(&rest), is_single)
                                     : same_option(next_string(&rest), option, is_single);
        if (is_shared) continue;
        if (!count++) kiln_print(why, "%s", lead);
        print_option(why, option);
    }
    return count;
}

static void print_option_difference(kiln_buffer *why, strings asked, strings recorded) {
    if (!why || !option_distance(asked, recorded)) return;
    size_t count = print_own_options(why, "; only this build has", asked, recorded, 1);
    count += print_own_options(why, "; only the recorded one has", recorded, asked, 0);
    if (!count) kiln_print(why, "; its options differ in order, or in which folders are the same");
}

enum { ABSENT, EQUAL, DIFFERENT };

static int header_state(kiln_span folder, kiln_span name, kiln_span wanted, int *saw_stub) {
    kiln_buffer path = kiln_empty_buffer();
    kiln_span text;
    digest hash;
    add_path(&path, folder, name);
    int is_there = !kiln_map(kiln_text(&path), &text);
    kiln_free(&path);
    if (!is_there) return ABSENT;
    if (read_stub(text, &hash)) *saw_stub = 1;
    else hash = digest_of(text);
    kiln_unmap(text);
    return digest_is(&hash, wanted) ? EQUAL : DIFFERENT;
}

/* Behind a stub, headers may be missing. `*is_blind` is set if that was needed. */
static int same_headers(const asked_unit *asked, strings headers, int *is_blind, kiln_buffer *why) {
    const char *missing = NULL;
    int saw_stub = asked->is_stub;
    while (headers.count) {
        kiln_span header = next_string(&headers), name = kiln_take_string(&header);
        uint32_t place = kiln_take_u32(&header), number = 0;
        kiln_span wanted = kiln_take_string(&header);
        int state = ABSENT;
        for (strings folders = asked->folders; folders.count && state != DIFFERENT; number++) {
            kiln_span folder = next_string(&folders);
            if (place != ANY_FOLDER && place != number) continue;
            int own = header_state(folder, name, wanted, &saw_stub);
            if (own > state) state = own;
        }
        if (state == DIFFERENT) {
            kiln_print(why, "; the header %s %s", kiln_chars(name),
                       wanted.size ? "differs" : "is new");
            return 0;
        }
        if (state == ABSENT && wanted.size && !missing) missing = kiln_chars(name);
    }
    if (missing && !saw_stub) kiln_print(why, "; the header %s is missing", missing);
    *is_blind |= missing && saw_stub;
    return !missing || saw_stub;
}

typedef struct {
    int level, is_blind;
    size_t distance; /* among those of one level */
} nearness;

static nearness compare(asked_unit *asked, uint32_t count, strings link_options, kiln_span record,
                        kiln_buffer *why) {
    strings units = take_strings(&record), recorded_link = take_strings(&record);
    nearness own = {SAME, 0, option_distance(link_options, recorded_link)};
    if (record.bad || units.count != count) {
        kiln_print(why, "; it is linked from %u sources", (unsigned)units.count);
        return (nearness){OTHER_SOURCE, 0, SIZE_MAX};
    }
    print_option_difference(why, link_options, recorded_link);
    strings again = units;
    for (asked_unit *unit = asked; units.count; unit++) {
        recorded_unit recorded = read_recorded(next_string(&units));
        own.distance += option_distance(unit->options, recorded.options);
        if (!same_source(unit, &recorded)) {
            size_t size = unit->source.size;
            own.level = OTHER_SOURCE;
            own.distance += size > recorded.size ? size - recorded.size : recorded.size - size;
            kiln_print(why, "; its source is another, of %u bytes against %u here",
                       (unsigned)recorded.size, (unsigned)size);
        }
        print_option_difference(why, unit->options, recorded.options);
    }
    if (own.level == SAME && own.distance) own.level = OTHER_OPTIONS;
    for (asked_unit *unit = asked; own.level == SAME && again.count; unit++) {
        recorded_unit recorded = read_recorded(next_string(&again));
        int same_given = !option_distance(strings_of(&unit->given_headers), recorded.given_headers);
        if (!same_given) kiln_print(why, "; the headers given to clCompileProgram differ");
        if (!same_given || !same_headers(unit, recorded.headers, &own.is_blind, why))
            own.level = OTHER_HEADERS;
    }
    return own;
}

/* A bundle, and for each of its programs the record at the end of its kernel table, if any. */
typedef struct {
    clkiln_bundle *bundle;
    kiln_span *records;
} catalogue;

static int read_records(catalogue *into, kiln_status *status) {
    const clkiln_bundle *bundle = into->bundle;
    into->records = calloc(bundle->program_count + 1, sizeof *into->records);
    for (size_t i = 0; into->records && i < bundle->program_count; i++) {
        kiln_span table;
        const kiln_byte *extent = kiln_program_at(bundle, i) + KILN_KERNELS;
        if (!kiln_read_blob(bundle, extent, "a kernel table", &table, status)) return 0;
        take_strings(&table);
        kiln_take_string(&table); /* the key id and the sealed table */
        kiln_take_string(&table);
        into->records[i] = kiln_take_string(&table);
    }
    return into->records || kiln_no_memory(status);
}

typedef struct {
    size_t index;
    const char *difference; /* NULL for a hit */
    late_values late;
} match;

static match find_match(const catalogue *in, const request *wanted, kiln_buffer *why) {
    strings units = strings_of(&wanted->units), link_options = strings_of(&wanted->link_options);
    const uint32_t count = units.count;
    asked_unit *asked = calloc(count + 1, sizeof *asked);
    match best = {SIZE_MAX, DIFFERENCES[OTHER_SOURCE]};
    nearness nearest = {-1};
    int is_ambiguous = 0;
    for (uint32_t i = 0; asked && i < count; i++) asked[i] = read_asked(next_string(&units));
    for (size_t i = 0; asked && i < in->bundle->program_count; i++) {
        if (!in->records[i].size) continue;
        nearness own = compare(asked, count, link_options, in->records[i], NULL);
        if (own.level == SAME && nearest.level == SAME && own.is_blind) is_ambiguous = 1;
        if (own.level > nearest.level || (own.level == SAME && !own.is_blind) ||
            (own.level == nearest.level && own.distance < nearest.distance))
            nearest = own, best.index = i;
        if (own.level == SAME && !own.is_blind) break;
    }
    if (best.index == SIZE_MAX) {
        kiln_print(why, "the bundle has no recorded program");
    } else if (nearest.level != SAME) {
        best.difference = DIFFERENCES[nearest.level];
        kiln_print(why, "the nearest program is %s", clkiln_program_name(in->bundle, best.index));
        if (why) compare(asked, count, link_options, in->records[best.index], why);
        for (uint32_t i = 0; why && i < count; i++)
            if (!asked[i].is_stub && find_text(asked[i].source, STUB_START))
                kiln_print(why, "; a stub must be the whole source, or a header");
    } else if (is_ambiguous && nearest.is_blind) {
        best.difference = DIFFERENCES[OTHER_HEADERS];
        kiln_print(why, "several programs differ only in their headers; ship stubs of those too");
    } else {
        kiln_span record = in->records[best.index];
        asked_unit *unit = asked;
        for (strings recorded = take_strings(&record); recorded.count; unit++)
            add_late_values(&best.late, unit->options,
                            read_recorded(next_string(&recorded)).options);
        best.difference = NULL;
    }
    for (uint32_t i = 0; asked && i < count; i++) list_free(&asked[i].given_headers);
    free(asked);
    return best;
}

/* Whether some program is linked from this source with these options. */
static int has_unit(const catalogue *in, const list *one) {
    strings units = strings_of(one);
    if (!units.count) return 0;
    asked_unit asked = read_asked(next_string(&units));
    int found = 0;
    for (size_t i = 0; !found && i < in->bundle->program_count; i++) {
        kiln_span record = in->records[i];
        for (units = take_strings(&record); !found && units.count;) {
            recorded_unit recorded = read_recorded(next_string(&units));
            found =
                same_source(&asked, &recorded) && !option_distance(asked.options, recorded.options);
        }
    }
    list_free(&asked.given_headers);
    return found;
}
