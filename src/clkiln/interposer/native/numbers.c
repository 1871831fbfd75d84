#include "numbers.h"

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
    /* Under -cl-single-precision-constant too, a compiler first rounds to a double. */
    double real = read_real(start, text.size, has_suffix, &used);
    *value = clkiln_real(NULL, is_negative ? -real : real);
    if (used + has_suffix != text.size || strcspn(start, ".eEpP") >= text.size) return "";
    return has_suffix || has_single_constants ? "float" : "double";
}

/* A specialization constant's word has only its bytes, so it fits each type of that size. */
static int read_bytes(const char *digits, const char *type, clkiln_value *value) {
    static const char *const types[] = {"char", "short", "int", "long", "float", "double", "bool"};
    static const size_t sizes[] = {1, 2, 4, 8, 4, 8, 1};
    const int is_unsigned = *type == 'u';
    size_t row = 0;
    union { cl_ulong bits; float single; double real; } read = {0};
    while (row < COUNT_OF(types) && strcmp(type + is_unsigned, types[row]) != 0) row++;
    if (row == COUNT_OF(types) || strlen(digits) != 2 * sizes[row]) return 0;
    for (size_t i = 0; i < sizes[row]; i++) {
        const char pair[3] = {digits[2 * i], digits[2 * i + 1]};
        read.bits |= (cl_ulong)strtoul(pair, NULL, 16) << 8 * i;
    }
    const cl_ulong sign = is_unsigned || *type == 'b' ? 0 : (cl_ulong)1 << (8 * sizes[row] - 1);
    if (*type == 'f' || *type == 'd') {
        *value = clkiln_real(NULL, *type == 'f' ? read.single : read.real);
        return value->real == value->real; /* a NaN might lose its bits */
    }
    *value = clkiln_unsigned(NULL, read.bits & sign ? 2 * sign - read.bits : read.bits);
    value->is_negative = (read.bits & sign) != 0;
    return 1;
}

int take_late_value(kiln_buffer *values, kiln_span name, kiln_span text, const char *type,
                    strings words) {
    kiln_buffer copy = {0}; /* which ends with a NUL */
    clkiln_value value = {0};
    int has_single_constants = 0;
    while (words.count)
        has_single_constants |= is_text(next_string(&words), "-cl-single-precision-constant");
    kiln_add(&copy, text);
    const int fits =
        starts_with(text, "bytes:")
            ? read_bytes(kiln_text(&copy) + strlen("bytes:"), type, &value)
            : *type && !strcmp(read_literal(kiln_view(&copy), has_single_constants, &value), type);
    kiln_free(&copy);
    if (fits && values) kiln_add_string(values, name), kiln_add_string(values, BYTES_OF(value));
    return fits;
}

const char *unpack_late_values(kiln_span values, kiln_buffer *array) {
    while (values.size && !values.bad) {
        kiln_span name = kiln_take_string(&values), bytes = kiln_take_string(&values);
        clkiln_value value = {0}, *known = ITEMS(clkiln_value, *array);
        if (bytes.size != sizeof value) return kiln_chars(name);
        memcpy(&value, bytes.data, sizeof value);
        value.name = kiln_chars(name);
        for (size_t i = 0; i < ITEM_COUNT(clkiln_value, *array); i++)
            if (is_text(name, known[i].name) &&
                memcmp(&known[i].is_real, &value.is_real, sizeof value - sizeof value.name) != 0)
                return value.name;
        kiln_add(array, BYTES_OF(value));
    }
    return NULL;
}
