/* A unit is one source with its options, freed of the folders that they name.
 *
 * Each folder becomes a mark: byte 1, its number, and byte 1 again. Number 0 is the current folder.
 * A unit is stored as S(source), list(options), list(folders), list(S(name, text) of each header
 * that was given as a program). See docs/format.md for the notation.
 */

typedef struct {
    kiln_buffer items;
    uint32_t count;
} list;

static void list_add(list *to, kiln_span item) {
    kiln_add_string(&to->items, item);
    to->count++;
}

static void add_u32(kiln_buffer *to, size_t value) {
    kiln_byte bytes[4];
    kiln_put_u32(bytes, value);
    kiln_add(to, kiln_span_of(bytes, 4));
}

static void add_list(kiln_buffer *to, const list *added) {
    add_u32(to, added->count);
    kiln_add(to, kiln_view(&added->items));
    to->bad |= added->items.bad;
}

static void list_free(list *freed) {
    kiln_free(&freed->items);
    freed->count = 0;
}

/* Borrowed strings, taken from the front. */
typedef struct {
    kiln_span rest;
    uint32_t count;
} strings;

static strings strings_of(const list *whole) {
    return (strings){kiln_view(&whole->items), whole->items.bad ? 0 : whole->count};
}

static strings take_strings(kiln_span *from) {
    uint32_t count = kiln_take_count(from);
    strings taken = {*from, count};
    while (count--) kiln_take_string(from);
    return taken;
}

static kiln_span next_string(strings *from) {
    from->count--;
    return kiln_take_string(&from->rest);
}

static int starts_with(kiln_span text, const char *start) {
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static const kiln_byte *find_text(kiln_span text, const char *wanted) {
    for (const kiln_byte *at; (at = memchr(text.data, *wanted, text.size)); kiln_skip(&text, 1)) {
        kiln_skip(&text, (size_t)(at - text.data));
        if (starts_with(text, wanted)) return at;
    }
    return NULL;
}

static void add_path(kiln_buffer *path, kiln_span folder, kiln_span name) {
    if (!is_absolute(name)) kiln_print(path, "%s/", kiln_chars(folder));
    kiln_add(path, name);
}

static kiln_span current_folder(const list *folders) {
    strings all = strings_of(folders);
    return all.count ? next_string(&all) : kiln_span_of_text("");
}

/* A folder that is named twice has one number, unless it is the current one. */
static void add_mark(kiln_buffer *to, list *folders, kiln_span folder) {
    kiln_buffer path = kiln_empty_buffer();
    while (folder.size > 1 && is_separator((char)folder.data[folder.size - 1])) folder.size--;
    add_path(&path, current_folder(folders), folder);
    strings known = strings_of(folders);
    uint32_t number = 0;
    while (known.count && !(kiln_same(next_string(&known), kiln_view(&path)) && number)) number++;
    if (number == folders->count) list_add(folders, kiln_view(&path));
    kiln_print(to, "\1%u\1", (unsigned)number);
    kiln_free(&path);
}

static size_t folder_length(kiln_span path) {
    while (path.size && !is_separator((char)path.data[path.size - 1])) path.size--;
    return path.size ? path.size - 1 : 0;
}

/* How much of an option's value names a folder: all of it, a file's folder, or nothing. */
static size_t named_folder(const list *folders, kiln_span value) {
    kiln_buffer path = kiln_empty_buffer();
    if (!folder_length(value) && !(is_absolute(value) && value.size > 1)) return 0;
    add_path(&path, current_folder(folders), value);
    int found = what_is_at(kiln_text(&path));
    kiln_free(&path);
    while (found == A_FOLDER && is_separator((char)value.data[value.size - 1]) && value.size > 1)
        value.size--;
    return found == A_FOLDER ? value.size : found == A_FILE ? folder_length(value) : 0;
}

static kiln_span without_quotes(kiln_span value) {
    while (value.size && strchr("\"'", value.data[0])) kiln_skip(&value, 1);
    if (starts_with(value, "\\\"")) kiln_skip(&value, 2);
    while (value.size && strchr("\"'\\", value.data[value.size - 1])) value.size--;
    return value;
}

static void add_option(list *options, list *folders, kiln_span flag, kiln_span value) {
    kiln_buffer word = kiln_empty_buffer();
    kiln_add(&word, flag);
    const kiln_byte *end = value.data + value.size;
    const kiln_byte *equals = starts_with(flag, "-D") ? memchr(value.data, '=', value.size) : NULL;
    kiln_span path = without_quotes(equals ? kiln_span_of(equals + 1, end - equals - 1) : value);
    size_t length = equals || starts_with(flag, "-include") ? named_folder(folders, path) : 0;
    if (starts_with(flag, "-I")) {
        add_mark(&word, folders, path);
    } else if (length) {
        kiln_add(&word, kiln_span_of(value.data, path.data - value.data));
        add_mark(&word, folders, kiln_span_of(path.data, length));
        kiln_add(&word, kiln_span_of(path.data + length, end - path.data - length));
    } else {
        kiln_add(&word, value);
    }
    list_add(options, kiln_view(&word));
    options->items.bad |= word.bad;
    kiln_free(&word);
}

/* A word keeps its quotes, between which a space does not end it. */
static kiln_span take_word(const char **text) {
    const char *start = *text + strspn(*text, " \t\r\n"), *at = start;
    for (int is_quoted = 0; *at && (is_quoted || !strchr(" \t\r\n", *at)); at++) {
        if (*at == '\\' && at[1] == '"') at++;
        else if (*at == '"') is_quoted = !is_quoted;
    }
    *text = at;
    return kiln_span_of(start, (size_t)(at - start));
}

/* `-D A` and `-DA` are one option. */
static void split_options(const char *text, list *options, list *folders) {
    static const char *const flags[] = {"-D", "-U", "-I", "-include"};
    for (kiln_span word; (word = take_word(&text)).size;) {
        kiln_span flag = kiln_span_of_text("");
        for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
            if (starts_with(word, flags[i])) flag = kiln_span_of_text(flags[i]);
        kiln_skip(&word, flag.size);
        add_option(options, folders, flag, word.size ? word : take_word(&text));
    }
}

static void add_source(kiln_buffer *to, list *folders, kiln_span source) {
    /* With its own cache on, PyOpenCL ends each source with a variable of a random name. */
    const size_t tail = source.size < 90 ? source.size : 90;
    const kiln_byte *at = find_text(kiln_span_of(source.data + source.size - tail, tail),
                                    "\n\n__constant int pyopencl_defeat_cache_");
    if (at) source.size = (size_t)(at - source.data);
    while ((at = find_text(source, "#include"))) {
        const char *quote = (const char *)at + 8 + strspn((const char *)at + 8, " \t");
        size_t before = (size_t)(quote - kiln_chars(source)) + (*quote == '"' || *quote == '<');
        if (before > source.size) break;
        kiln_add(to, kiln_span_of(source.data, before));
        kiln_skip(&source, before);
        kiln_span path = kiln_span_of(source.data, strcspn(kiln_chars(source), "\">\n"));
        if (!is_absolute(path) || !folder_length(path)) continue;
        add_mark(to, folders, kiln_span_of(path.data, folder_length(path)));
        kiln_skip(&source, folder_length(path));
    }
    kiln_add(to, source);
}

static list new_folders(void) {
    list folders = {0};
    kiln_buffer here = kiln_empty_buffer();
    add_current_folder(&here);
    list_add(&folders, kiln_view(&here));
    kiln_free(&here);
    return folders;
}

static void add_unit(list *units, kiln_span source, const char *options, const list *headers) {
    list words = {0}, folders = new_folders();
    kiln_buffer text = kiln_empty_buffer(), unit = kiln_empty_buffer();
    split_options(options, &words, &folders);
    add_source(&text, &folders, source);
    kiln_add_string(&unit, kiln_view(&text));
    add_list(&unit, &words);
    add_list(&unit, &folders);
    add_list(&unit, headers);
    list_add(units, kiln_view(&unit));
    units->items.bad |= unit.bad || text.bad;
    kiln_free(&text);
    kiln_free(&unit);
    list_free(&words);
    list_free(&folders);
}

/* What the application asks for: a build's one unit, or those of a link with its options. */
typedef struct {
    cl_context context;
    const cl_device_id *devices;
    cl_uint device_count;
    list units, link_options;
} request;

static void request_free(request *freed) {
    list_free(&freed->units);
    list_free(&freed->link_options);
}

enum { FOR_THE_DRIVER, ANSWERED, REFUSED };

typedef struct {
    int outcome;
    cl_program program;
    kiln_buffer log;
    clkiln_kernel *kernels;
    size_t kernel_count;
} answer;
