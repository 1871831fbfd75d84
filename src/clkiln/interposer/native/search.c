#include "search.h"

/* Adds a relative path with no `.`, and with no `..` but at its start. */
static void add_normalised(kiln_buffer *to, kiln_span path) {
    const size_t start = to->size;
    size_t depth = 0;
    for (size_t at = 0, end; at < path.size; at = end + 1) {
        for (end = at; end < path.size && !is_separator((char)path.data[end]);) end++;
        kiln_span part = part_of(path, at, end);
        if (!part.size || is_text(part, ".")) continue;
        if (is_text(part, "..") && depth && !to->bad) {
            to->size = start + folder_length(part_of(kiln_view(to), start, to->size));
            to->data[to->size] = 0;
            depth--;
        } else {
            kiln_print(to, "%s%.*s", to->size > start ? "/" : "", (int)part.size, kiln_chars(part));
            depth += !is_text(part, "..");
        }
    }
}

static void look_among_given(file *sought, const unit *in) {
    for (strings given = strings_of(&in->given); given.count && !sought->is_there;) {
        kiln_span header = next_string(&given);
        kiln_buffer path = {0};
        kiln_print(&path, GIVEN_FOLDER "/");
        add_normalised(&path, kiln_take_string(&header));
        sought->is_there = sought->is_given = kiln_same(kiln_view(&path), kiln_view(&sought->path));
        sought->given = kiln_take_string(&header);
        sought->id = (file_id){UINT64_MAX, given.count};
        kiln_free(&path);
    }
}

/* Of two with one name, the last counts. */
static void look_among_given_by_name(file *sought, const unit *in) {
    const int is_on_disk = sought->is_there;
    for (strings given = strings_of(&in->given); given.count;) {
        kiln_span header = next_string(&given);
        const kiln_span name = kiln_take_string(&header);
        file_id id = {UINT64_MAX, given.count};
        if (is_on_disk
                ? what_is_at(kiln_chars(name), &id) != A_FILE || memcmp(&id, &sought->id, sizeof id)
                : !kiln_same(name, kiln_view(&sought->path)))
            continue;
        sought->is_there = sought->is_given = 1;
        sought->id = id;
        sought->given = kiln_take_string(&header);
    }
}

/* As on a disk, a `..` leads back only from a folder that is there. */
static int passes_given_folders(const unit *in, kiln_span path) {
    int is_there = 1;
    for (size_t end = 0; is_there && end + 4 <= path.size; end++) {
        if (!starts_with(part_of(path, end, path.size), "/../")) continue;
        kiln_buffer folder = {0};
        add_normalised(&folder, part_of(path, 0, end));
        kiln_print(&folder, "/");
        is_there = 0;
        for (strings given = strings_of(&in->given); given.count && !is_there;) {
            kiln_span header = next_string(&given);
            kiln_buffer name = {0};
            add_normalised(&name, kiln_take_string(&header));
            is_there = starts_with(kiln_view(&name), kiln_text(&folder));
            kiln_free(&name);
        }
        kiln_free(&folder);
    }
    return is_there;
}

static file *file_at(seen_files *seen, kiln_span folder, kiln_span name) {
    kiln_buffer path = {0}, joined = {0};
    const int is_given = starts_with(folder, GIVEN_FOLDER);
    kiln_print(&joined, "%.*s%s", (int)folder.size, kiln_chars(folder), folder.size ? "/" : "");
    kiln_add(&joined, name);
    if (is_given && !joined.bad) {
        if (!passes_given_folders(seen->unit, part_of(kiln_view(&joined), 1, joined.size)))
            return kiln_free(&joined), NULL;
        kiln_print(&path, GIVEN_FOLDER "/");
        add_normalised(&path, part_of(kiln_view(&joined), 1, joined.size));
        kiln_free(&joined);
    } else {
        path = joined;
    }
    uint32_t hash = 0;
    for (size_t i = 0; i < path.size; i++) hash = hash * 31 + path.data[i];
    file **bucket = &seen->buckets[hash % FILE_BUCKETS], *known = *bucket;
    while (known && !kiln_same(kiln_view(&known->path), kiln_view(&path))) known = known->next;
    if (known || !(known = calloc(1, sizeof *known))) {
        kiln_free(&path);
    } else {
        *known = (file){*bucket, path};
        *bucket = known;
        if (is_given) look_among_given(known, seen->unit);
        else known->is_there = what_is_at(kiln_text(&path), &known->id) == A_FILE;
        if (seen->unit->driver->order & GIVEN_BY_NAME) look_among_given_by_name(known, seen->unit);
    }
    return known && known->is_there ? known : NULL;
}

static int has_content(seen_files *seen, file *one, kiln_span wanted) {
    kiln_span text = one->given;
    if (!one->is_read && (one->is_given || !kiln_map(kiln_text(&one->path), &text))) {
        seen->saw_stub |= one->is_stub = digest_content(text, &one->hash);
        if (!one->is_given) kiln_unmap(text);
    }
    one->is_read = 1;
    return digest_is(&one->hash, wanted);
}

void forget_files(seen_files *seen) {
    for (size_t i = 0; i < FILE_BUCKETS; i++) {
        for (file *one; (one = seen->buckets[i]); free(one)) {
            seen->buckets[i] = one->next;
            kiln_free(&one->path);
        }
    }
}

/* A compiler keeps the first of a folder's names. `ids` is an array. */
static void add_place(list *places, kiln_buffer *ids, kiln_span folder) {
    kiln_buffer path = {0};
    file_id id;
    for (size_t i = 0; i < folder.size; i++)
        if (folder.data[i] != '"') kiln_add(&path, part_of(folder, i, i + 1));
    int is_new = what_is_at(kiln_text(&path), &id) == A_FOLDER;
    for (size_t i = 0; is_new && i < ITEM_COUNT(file_id, *ids); i++)
        is_new = memcmp(&ITEMS(file_id, *ids)[i], &id, sizeof id) != 0;
    if (is_new) kiln_add(ids, BYTES_OF(id)), list_add(places, kiln_view(&path));
    kiln_free(&path);
}

list places_of(const unit *of, unsigned order) {
    list places = {0};
    kiln_buffer ids = {0};
    if (of->given.count && !(order & GIVEN_BY_NAME))
        list_add(&places, kiln_span_of_text(GIVEN_FOLDER));
    if (order & CURRENT_FIRST) add_place(&places, &ids, kiln_span_of_text("."));
    if (order & CURRENT_AGAIN) ids.size = 0;
    for (strings words = strings_of(&of->words); words.count;) {
        kiln_span word = next_string(&words);
        if (starts_with(word, "-I"))
            add_place(&places, &ids, without_quotes(part_of(word, 2, word.size)));
    }
    if (order & CURRENT_LAST) add_place(&places, &ids, kiln_span_of_text("."));
    if (of->given.count && order & GIVEN_BY_NAME) list_add(&places, kiln_span_of_text(""));
    kiln_free(&ids);
    return places;
}

static kiln_span folder_of(kiln_span path) {
    const size_t length = folder_length(path) ?: is_absolute(path);
    return length ? part_of(path, 0, length) : kiln_span_of_text(".");
}

void find_header(const search *by, kiln_span name, unsigned kind, const finding *includer,
                 finding *found) {
    const int goes_on = kind & NEXT && includer->place != NO_PLACE;
    found->place = NO_PLACE;
    if (is_absolute(name)) {
        found->file = file_at(by->seen, kiln_span_of_text(""), name);
        return;
    }
    if (!goes_on && !(kind & ANGLED) && includer->file) {
        found->file = file_at(by->seen, folder_of(kiln_view(&includer->file->path)), name);
        if (found->file) found->place = includer->place;
    } else if (!goes_on && !(kind & ANGLED) && (kind & FORCED || by->order & CURRENT_BESIDE)) {
        if (by->seen->unit->given.count && !(kind & FORCED) && !(by->order & GIVEN_BY_NAME))
            found->file = file_at(by->seen, kiln_span_of_text(GIVEN_FOLDER), name);
        if (!found->file) found->file = file_at(by->seen, kiln_span_of_text("."), name);
    }
    strings places = strings_of(&by->places);
    for (int place = 0; places.count && !found->file; place++) {
        kiln_span folder = next_string(&places);
        if (goes_on && place <= includer->place) continue;
        found->is_searched = !!(found->file = file_at(by->seen, folder, name));
        if (found->file && folder.size) found->place = place;
    }
}

/* Puts each mark's folder in its place. Behind a stub, a source's marks have none. */
static int add_bound(kiln_buffer *to, kiln_span name, const kiln_buffer *bindings) {
    for (const char *at = kiln_chars(name); *at;) {
        const size_t length = strcspn(at, "\1");
        kiln_add(to, kiln_span_of(at, length));
        if (!*(at += length)) break;
        char *end;
        const unsigned long mark = strtoul(at + 1, &end, 10);
        size_t left = ITEM_COUNT(binding, *bindings);
        while (left && ITEMS(binding, *bindings)[left - 1].mark != mark) left--;
        if (!left || *end != 1) return 0;
        kiln_add(to, ITEMS(binding, *bindings)[left - 1].folder);
        at = end + 1;
    }
    return !to->bad;
}

static void name_for_messages(finding *found, kiln_span name, const finding *includer) {
    kiln_buffer joined = {0};
    kiln_span outer = kiln_view(&includer->shown);
    if (!found->file || found->is_searched || is_absolute(name) || is_absolute(outer)) {
        kiln_add(&found->shown, name);
        return;
    }
    kiln_print(&joined, "%.*s/%s", (int)folder_length(outer), kiln_chars(outer), kiln_chars(name));
    add_normalised(&found->shown, kiln_view(&joined));
    kiln_free(&joined);
}

/* Under `#pragma once`, two names must be one file exactly where they were. Stubs are
 * never links. */
static int is_as_once(const finding *all, uint32_t number) {
    for (uint32_t i = 1; all[number].same_as && i < number; i++) {
        if (!all[i].same_as || !all[i].file || all[i].file->is_stub) continue;
        const int is_same = !memcmp(&all[i].file->id, &all[number].file->id, sizeof(file_id));
        if (is_same != (all[i].same_as == all[number].same_as)) return 0;
    }
    return 1;
}

/* A compiler seeks a quoted name beside only one of the names by which it reads a file. */
static int is_same_beside_twin(const search *by, kiln_span name, unsigned kind, kiln_span wanted,
                               const finding *all, finding *includer) {
    if (kind & (ANGLED | NEXT) || !includer->file || includer->is_behind_stub) return 1;
    for (const finding *one = includer; !includer->has_sought_beside && one-- > all + 1;)
        if (one->has_sought_beside && !memcmp(&one->file->id, &includer->file->id, sizeof(file_id)))
            includer->twin = one;
    includer->has_sought_beside = 1;
    if (!includer->twin) return 1;
    finding other = {0};
    find_header(by, name, kind, includer->twin, &other);
    if (!other.file || !wanted.size) return !other.file == !wanted.size;
    return kind & PROBED || has_content(by->seen, other.file, wanted);
}

/* Returns NULL, or how the header differs. */
static const char *replay(const search *by, kiln_span row, finding *all, uint32_t number) {
    finding *found = &all[number];
    const uint32_t parent = kiln_take_u32(&row), kind = kiln_take_u32(&row);
    found->same_as = kiln_take_u32(&row);
    const kiln_span sealed = kiln_take_string(&row), wanted = kiln_take_string(&row);
    if (row.bad || parent >= number) return "has a malformed record";
    finding *includer = &all[parent];
    found->is_behind_stub = includer->is_behind_stub;
    if ((found->is_unseen = parent && !includer->file)) return NULL;
    kiln_buffer marked = {0}, name = {0};
    add_unmasked(&marked, sealed, &by->seen->unit->hash);
    int is_unambiguous = 1;
    if (add_bound(&name, kiln_span_of_text(kiln_text(&marked)), by->bindings)) {
        find_header(by, kiln_view(&name), kind, includer, found);
        is_unambiguous = is_same_beside_twin(by, kiln_view(&name), kind, wanted, all, includer);
    }
    kiln_free(&marked);
    name_for_messages(found, kiln_view(&name), includer);
    kiln_free(&name);
    if (!is_unambiguous) return "is another beside a link to the header that includes it";
    if (!found->file) {
        found->is_unseen = wanted.size && found->is_behind_stub;
        return wanted.size && !found->is_unseen ? "is missing" : NULL;
    }
    if (!wanted.size) return "is new";
    if (kind & PROBED) return NULL;
    if (!has_content(by->seen, found->file, wanted)) return "differs";
    found->is_behind_stub |= found->file->is_stub;
    return is_as_once(all, number) ? NULL : "is, or is no longer, a link to another header";
}

static header_verdict replay_in_order(seen_files *seen, unsigned order, strings lookups,
                                      const kiln_buffer *bindings, kiln_buffer *why) {
    search by = {seen, order, places_of(seen->unit, order), bindings};
    finding *all = calloc(lookups.count + 1, sizeof *all);
    header_verdict verdict = all && !by.places.items.bad ? HEADERS_SAME : HEADERS_DIFFER;
    uint32_t number = 0;
    if (all) *all = (finding){NULL, NO_PLACE, seen->unit->is_stub};
    while (verdict != HEADERS_DIFFER && lookups.count) {
        const char *how = replay(&by, next_string(&lookups), all, ++number);
        const finding *found = &all[number];
        verdict = how ? HEADERS_DIFFER : found->is_unseen ? HEADERS_UNSEEN : verdict;
        if (how && found->file && found->file->is_given)
            kiln_print(why, "; the headers given to clCompileProgram differ");
        if (how) kiln_print(why, "; the header %s %s", kiln_text(&found->shown), how);
        if (how && found->file && !found->file->is_given)
            kiln_print(why, ", at %s", kiln_text(&found->file->path));
    }
    while (number) kiln_free(&all[number--].shown);
    free(all);
    list_free(&by.places);
    return verdict;
}

header_verdict replay_lookups(seen_files *seen, strings lookups, const kiln_buffer *bindings,
                              kiln_buffer *why) {
    const driver *of = seen->unit->driver;
    if (!lookups.count) return HEADERS_SAME;
    header_verdict first = replay_in_order(seen, of->order, lookups, bindings, why);
    if (first == HEADERS_DIFFER || of->other_order == of->order) return first;
    header_verdict second = replay_in_order(seen, of->other_order, lookups, bindings, why);
    return second < first ? second : first;
}
