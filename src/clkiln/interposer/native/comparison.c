#include "comparison.h"

enum {
    FEW = 20,          /* one in so many */
    MOST = 10,         /* all but one in so many */
    MOST_STEPS = 16,   /* of a nudge: as much as a long sum's rounding */
    TAME_EXPONENT = 64 /* a number beyond it, either way, is more likely some other thing's bits */
};

/* Bytes are how applications pass memory of any type. */
element element_named(const char *type) {
    static const struct {
        const char *name;
        element type;
    } known[] = {{"short", {2}},   {"int", {4}},      {"long", {8}},
                 {"half", {2, 1}}, {"float", {4, 1}}, {"double", {8, 1}}};
    type += !strncmp(type, "atomic_", 7) * 7;
    type += !strncmp(type, "unsigned ", 9) ? 9 : *type == 'u';
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!starts_with(kiln_span_of_text(type), known[i].name)) continue;
        const char *lanes = type + strlen(known[i].name);
        if (strcmp(lanes + strspn(lanes, "123468"), "*") == 0)
            return (element){known[i].type.size, known[i].type.is_real, *lanes == '3'};
    }
    const int is_raw = !*type || !strncmp(type, "char", 4) || !strncmp(type, "void", 4);
    return (element){.is_own_type = !is_raw};
}

element element_of_channel(cl_channel_type channel) {
    switch (channel) {
    case CL_FLOAT: return (element){4, 1};
    case CL_HALF_FLOAT: return (element){2, 1};
    case CL_SNORM_INT8:
    case CL_UNORM_INT8:
    case CL_SIGNED_INT8:
    case CL_UNSIGNED_INT8: return (element){1};
    case CL_SNORM_INT16:
    case CL_UNORM_INT16:
    case CL_SIGNED_INT16:
    case CL_UNSIGNED_INT16: return (element){2};
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32: return (element){4};
    default: return (element){0};
    }
}

static uint64_t bits_at(kiln_span memory, size_t index, element type) {
    uint64_t bits = 0;
    if (!type.has_padding || index % 4 != 3)
        memcpy(&bits, memory.data + index * type.size, type.size);
    return bits;
}

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent < -1022 ? 1 : exponent + 1023) << 52;
    double power;
    return memcpy(&power, &bits, sizeof power), power;
}

typedef struct {
    double value; /* if it is finite */
    int exponent;
    int is_zero, is_subnormal, is_finite, is_nan, is_usual_nan;
} real_number;

static int fraction_width(unsigned size) { return size == 2 ? 10 : size == 4 ? 23 : 52; }

static real_number real_from(uint64_t bits, unsigned size) {
    const int width = fraction_width(size), sign = (int)size * 8 - 1;
    const int top = (1 << (sign - width)) - 1, field = (int)(bits >> width) & top;
    const uint64_t one = (uint64_t)1 << width, fraction = bits & (one - 1);
    real_number read = {0, (field ?: 1) - top / 2, !field && !fraction, !field && fraction,
                        field != top};
    read.is_nan = !read.is_finite && fraction;
    read.is_usual_nan = read.is_nan && (fraction == one / 2 || fraction == one - 1);
    if (read.is_finite)
        read.value =
            (double)(fraction + (field ? one : 0)) / (double)one * power_of_two(read.exponent);
    if (bits >> sign) read.value = -read.value;
    return read;
}

/* Such as FLT_MAX, an infinity or a NaN. */
static int is_marker(real_number one, unsigned size) {
    return one.exponent > (size == 2 ? 14 : size == 4 ? 120 : 1000);
}

/* How large the numbers are that the driver's build wrote, a few outliers aside. It is at least the
 * least normal number, below which rounding takes no smaller steps. */
static double usual_size(kiln_span before, kiln_span wanted, element type) {
    enum { BIAS = 1023 };
    size_t counts[2 * BIAS + 1] = {0}, total = 0;
    for (size_t i = 0; i < wanted.size / type.size; i++) {
        const uint64_t bits = bits_at(wanted, i, type);
        if (bits == bits_at(before, i, type)) continue;
        const real_number one = real_from(bits, type.size);
        if (!one.is_zero && !one.is_subnormal && !is_marker(one, type.size))
            counts[one.exponent + BIAS]++, total++;
    }
    size_t above = 0;
    for (int exponent = BIAS; total; exponent--)
        if ((above += counts[exponent + BIAS]) > total / MOST) return power_of_two(exponent);
    return power_of_two(real_from(0, type.size).exponent);
}

static int looks_like_reals(kiln_span memory, element type) {
    size_t wild = 0, total = 0;
    for (size_t i = 0; i < memory.size / type.size; i++) {
        const real_number one = real_from(bits_at(memory, i, type), type.size);
        if (one.is_zero || one.is_subnormal || !one.is_finite) continue;
        total++;
        wild += abs(one.exponent) > TAME_EXPONENT;
    }
    return wild <= total / MOST;
}

/* Where the type is a guess, a small integer must not pass for a subnormal number or a NaN. */
static double real_error(real_number a, real_number b, double usual, int is_guess) {
    if (is_guess && (a.is_subnormal || b.is_subnormal)) return 1;
    if (!a.is_finite || !b.is_finite)
        return is_guess ? !(a.is_usual_nan && b.is_usual_nan) : !(a.is_nan && b.is_nan);
    if ((a.is_zero && b.is_subnormal) || (a.is_subnormal && b.is_zero) || a.value == b.value)
        return 0;
    const double own = __builtin_fabs(a.value), other = __builtin_fabs(b.value);
    const double larger = own > other ? own : other, scale = larger > usual ? larger : usual;
    return __builtin_fabs(a.value / scale - b.value / scale);
}

/* Whether they have a sign is unknown. No rounding takes a narrow one from its largest to 0. */
static double integer_error(uint64_t a, uint64_t b, unsigned size) {
    const uint64_t mask = ~(uint64_t)0 >> (64 - 8 * size), up = (b - a) & mask, down = -up & mask;
    if (size <= 2 && (a | b) == mask && !(a && b)) return (double)mask;
    return (double)(up < down ? up : down);
}

static difference compare_as(element type, kiln_span before, kiln_span wanted, kiln_span got,
                             const yardstick *by) {
    const unsigned leniency = by->effects & ANY_REALS ? by->leniency : 0;
    const int has_floats = type.size == 4 || by->effects & FLOATS;
    const double tolerance = leniency * (type.size == 2 ? 4e-3 : has_floats ? 1e-4 : 1e-10);
    const double usual = type.is_real ? usual_size(before, wanted, type) : 0;
    difference found = {1, type, wanted.size / type.size};
    for (size_t i = 0; i < found.count; i++) {
        const uint64_t a = bits_at(wanted, i, type), b = bits_at(got, i, type);
        found.written += a != bits_at(before, i, type);
        if (a == b) continue;
        found.is_equal = 0;
        double error = integer_error(a, b, type.size);
        if (type.is_real) {
            const real_number x = real_from(a, type.size), y = real_from(b, type.size);
            if ((error = real_error(x, y, usual, !by->type.size)) <= tolerance) continue;
            found.not_finite += !x.is_finite || !y.is_finite;
        }
        found.wrong++;
        if (error > found.largest) found.largest = error;
    }
    /* A few may be off by more: a narrow integer by a step, or a real number on a slope. */
    const double step = type.size <= 2 && !by->type.is_own_type ? leniency : 0;
    if (found.largest <= (type.is_real ? 10 * tolerance : step) &&
        found.wrong <= found.written / FEW)
        found.wrong = 0, found.largest = 0;
    const size_t end = found.count * type.size;
    if (!kiln_same(part_of(wanted, end, wanted.size), part_of(got, end, got.size)))
        found.is_equal = 0, found.wrong++;
    return found;
}

difference compare_memory(kiln_span before, kiln_span wanted, kiln_span got, const yardstick *by) {
    if (kiln_same(wanted, got)) return (difference){1};
    if (by->type.size) return compare_as(by->type, before, wanted, got, by);
    /* Doubles are no such floats, whereas floats may well look like doubles. */
    const element floats = {4, 1}, doubles = {8, 1};
    element likely = {1};
    if (by->effects & FLOATS && looks_like_reals(wanted, floats)) likely = floats;
    else if (by->effects & DOUBLES && looks_like_reals(wanted, doubles)) likely = doubles;
    const difference found = compare_as(likely, before, wanted, got, by);
    const element narrow[] = {{1}, {2}, {2, 1}};
    for (size_t i = 0; found.wrong && i < COUNT_OF(narrow); i++) {
        if (!(by->effects & (narrow[i].is_real ? HALVES : ANY_REALS))) continue;
        const difference other = compare_as(narrow[i], before, wanted, got, by);
        if (!other.wrong) return other;
    }
    return found;
}

static uint64_t scrambled(uint64_t bits) {
    for (int round = 0; round < 3; round++) bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15;
    return bits;
}

/* A whole, round, subnormal or huge number may be an index, an exact weight or a marker. */
static int may_be_exact(uint64_t bits, unsigned size) {
    const real_number one = real_from(bits, size);
    const int width = fraction_width(size), after_point = width - one.exponent;
    const int last = after_point >= 0 && after_point < width / 2 ? after_point : width / 2;
    return one.is_subnormal || is_marker(one, size) || bits % ((uint64_t)1 << last) == 0;
}

/* The step depends on the size alone, so that numbers which are equal or opposite remain so. */
size_t nudge(kiln_byte *memory, size_t size, element type, unsigned round) {
    size_t moved = 0;
    for (size_t i = 0; type.is_real && i < size / type.size; i++) {
        uint64_t bits = bits_at(kiln_span_of(memory, size), i, type);
        if (may_be_exact(bits, type.size)) continue;
        const uint64_t without_sign = bits << (65 - 8 * type.size);
        const uint64_t chance = scrambled(without_sign ^ scrambled(round / 2)) >> 32;
        const unsigned step = type.size == 2 ? 1 : 1 + chance / 2 % MOST_STEPS;
        bits = (chance + round) % 2 ? bits + step : bits - step;
        memcpy(memory + i * type.size, &bits, type.size);
        moved++;
    }
    return moved;
}

static double distance(uint64_t a, uint64_t b, element type) {
    if (!type.is_real || a == b) return integer_error(a, b, type.size);
    const real_number x = real_from(a, type.size), y = real_from(b, type.size);
    if (x.is_finite && y.is_finite) return __builtin_fabs(x.value - y.value);
    return x.is_nan && y.is_nan ? 0 : __builtin_inf();
}

void excuse(kiln_byte *got, kiln_span wanted, kiln_span nudged, element type) {
    for (size_t i = 0; i < wanted.size / type.size; i++) {
        const uint64_t right = bits_at(wanted, i, type), moved = bits_at(nudged, i, type);
        const uint64_t ours = bits_at(kiln_span_of(got, wanted.size), i, type);
        if (moved != right && distance(right, ours, type) / LEEWAY <= distance(right, moved, type))
            memcpy(got + i * type.size, &right, type.size);
    }
}

static uint64_t sum_in_any_order(kiln_span memory, element type) {
    uint64_t sum = 0;
    for (size_t i = 0; i < memory.size / type.size; i++) sum += scrambled(bits_at(memory, i, type));
    return sum;
}

int is_rearranged(kiln_span wanted, kiln_span got, element type) {
    if (!type.size) type.size = wanted.size % 4 ? 1 : 4;
    return wanted.size % type.size == 0 &&
           sum_in_any_order(wanted, type) == sum_in_any_order(got, type);
}
