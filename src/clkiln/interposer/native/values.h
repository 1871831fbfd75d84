/* Takes late values from an application's own -D options. */

#include <locale.h>

/* strtod would follow the application's locale, whose decimal point may be a comma. */
static double read_real(const char *text, size_t length, int is_single, size_t *used) {
    char copy[128] = {0}, *end = copy;
    if (length < sizeof copy) memcpy(copy, text, length);
    char *point = strchr(copy, '.');
    if (point) *point = *localeconv()->decimal_point;
    double real = is_single ? strtof(copy, &end) : strtod(copy, &end);
    *used = (size_t)(end - copy);
    return real;
}

/* Reads a number as C does, and returns its type, or "" for any other text. */
static const char *read_literal(kiln_span text, int has_single_constants, clkiln_value *value) {
    if (text.size > 2 && text.data[0] == '(' && text.data[text.size - 1] == ')')
        text = kiln_span_of(text.data + 1, text.size - 2);
    const int is_negative = starts_with(text, "-") && kiln_skip(&text, 1);
    const char *start = kiln_chars(text);
    if (!text.size || !(kiln_is_digit(*start) || *start == '.')) return "";
    char *end;
    errno = 0;
    cl_ulong whole = strtoull(start, &end, 0);
    size_t used = (size_t)(end - start), suffix = strspn(end, "uUlL");
    if (used + suffix == text.size) {
        const int says_unsigned = suffix != strspn(end, "lL"),
                  says_long = suffix != strspn(end, "uU");
        const int may_be_unsigned = says_unsigned || *start == '0';
        if (errno || suffix != (size_t)(says_unsigned + says_long)) return "";
        *value = clkiln_unsigned(NULL, whole);
        value->is_negative = is_negative && whole;
        if (!says_long && !says_unsigned && whole <= INT32_MAX) return "int";
        if (!says_long && may_be_unsigned && whole <= UINT32_MAX) return is_negative ? "" : "uint";
        if (!says_unsigned && whole <= INT64_MAX) return "long";
        return may_be_unsigned && !is_negative ? "ulong" : "";
    }
    const int has_suffix = (start[text.size - 1] | 32) == 'f';
    const int is_single = has_suffix || has_single_constants;
    double real = read_real(start, text.size, is_single, &used);
    *value = clkiln_real(NULL, is_negative ? -real : real);
    if (used + has_suffix != text.size || strcspn(start, ".eEpP") >= text.size) return "";
    return is_single ? "float" : "double";
}

enum { LATE_OPTION = 3 };

static int is_late(kiln_span recorded) { return recorded.size && recorded.data[0] == LATE_OPTION; }

/* The recorded option is the mark, then -DNAME=type. The number must be of that very type. */
static int takes_value(kiln_span asked, kiln_span recorded, int has_single_constants,
                       clkiln_value *value) {
    const char *name = kiln_chars(recorded) + 1;
    const size_t length = strcspn(name, "=") + 1;
    if (!name[length - 1] || asked.size < length || memcmp(asked.data, name, length)) return 0;
    kiln_skip(&asked, length);
    return !strcmp(read_literal(asked, has_single_constants, value), name + length);
}

static int has_single_constants(strings options) {
    while (options.count)
        if (starts_with(next_string(&options), "-cl-single-precision-constant")) return 1;
    return 0;
}

typedef struct {
    kiln_buffer values; /* of clkiln_value, each with a name of its own */
} late_values;

static void add_late_values(late_values *to, strings asked, strings recorded) {
    const int is_single = has_single_constants(asked);
    while (asked.count && recorded.count) {
        kiln_span own = next_string(&asked), wanted = next_string(&recorded);
        kiln_buffer name = kiln_empty_buffer();
        clkiln_value value;
        if (!is_late(wanted) || !takes_value(own, wanted, is_single, &value)) continue;
        kiln_add(&name, kiln_span_of(own.data + 2, strcspn(kiln_chars(own) + 2, "=")));
        value.name = (char *)name.data;
        if (!kiln_add(&to->values, kiln_span_of(&value, sizeof value))) kiln_free(&name);
    }
}

static size_t late_value_count(const late_values *of) {
    return of->values.size / sizeof(clkiln_value);
}

static void free_late_values(late_values *freed) {
    for (size_t i = 0; i < late_value_count(freed); i++)
        free((void *)((clkiln_value *)freed->values.data)[i].name);
    kiln_free(&freed->values);
}
