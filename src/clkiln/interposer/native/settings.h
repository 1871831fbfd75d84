/* What the environment asks of the interposer. It is read once. */

static struct {
    kiln_buffer bundle, log;
    int is_strict;
    /* Only `clkiln record` and `clkiln exec` set these. */
    kiln_buffer server, identity;
    int compiles;
} settings;

static int is_set(const char *name) {
    kiln_buffer value = kiln_empty_buffer();
    int on = kiln_add_variable(&value, name) && strcmp(kiln_text(&value), "0") != 0;
    kiln_free(&value);
    return on;
}

static void read_settings(void) {
    kiln_add_variable(&settings.bundle, "CLKILN_BUNDLE");
    kiln_add_variable(&settings.log, "CLKILN_LOG");
    kiln_add_variable(&settings.server, "_CLKILN_SERVER");
    kiln_add_variable(&settings.identity, "_CLKILN_IDENTITY");
    settings.is_strict = is_set("CLKILN_STRICT");
    settings.compiles = is_set("_CLKILN_COMPILE");
}

static int records(void) { return settings.server.size && !settings.compiles; }

/* One line of CLKILN_LOG. */
static void note(const char *event, const char *subject, const char *detail) {
    kiln_buffer line = kiln_empty_buffer();
    if (!settings.log.size) return;
    kiln_print(&line, "%s\t%s\t%s", event, subject, detail);
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '\n' || line.data[i] == '\r') line.data[i] = ' ';
    kiln_print(&line, "\n");
    append_to_file(kiln_text(&settings.log), kiln_view(&line));
    kiln_free(&line);
}

typedef struct {
    const char *call;
    double start;
} stopwatch;

static void note_time(const stopwatch *watch) {
    char microseconds[32];
    if (!settings.log.size) return;
    snprintf(microseconds, sizeof microseconds, "%.0f", (seconds_now() - watch->start) * 1e6);
    note("time", watch->call, microseconds);
}

/* Notes how long the rest of the function takes. */
#define TIMED(call) __attribute__((cleanup(note_time))) stopwatch watch = {call, seconds_now()}
