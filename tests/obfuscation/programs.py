"""Programs that a careless renamer would change. Every name with `secret` in it must go.

Each is obfuscated with no macro given, and then compiled with each set of options, as at load.
"""

KERNEL = "kernel void k(global int *out) { int i = get_global_id(0); %s }\n"


def computing(expression, before=""):
    return f"{before}\n{KERNEL % f'out[i] = {expression};'}"


# The source, and the options to try beside none.
PROGRAMS = {
    "declarations": (
        """
        typedef struct secret_tag { int secret_a, *secret_b, secret_c[2]; } secret_t, *secret_p;
        enum secret_e { secret_one = 1, secret_two };
        union __attribute__((packed)) secret_u { int secret_i; float secret_f; } ;
        constant int secret_table[] = { 1, secret_two }, secret_more = 3;
        int secret_later(secret_t *secret_arg);
        static secret_old(int secret_v) { return secret_v; }
        kernel void k(global int *secret_out) {
            secret_t secret_s = { 1 }; secret_p secret_q = &secret_s;
            int secret_rows[2][2] = {{1, 2}, {3, 4}}, (*secret_row)[2] = secret_rows;
            for (int secret_j = 0, secret_n = 2; secret_j < secret_n; secret_j++) {
                if (secret_out[secret_j]) goto secret_done;
                secret_out[0] += secret_table[secret_j] + secret_later(secret_q) + **secret_row;
            }
            secret_done: secret_out[1] = secret_old(secret_more);
        }
        int secret_later(secret_t *secret_arg) { return secret_arg->secret_a; }
        """,
    ),
    "branches not taken": (
        """
        #if defined(FAST)
        typedef short secret_small; int secret_fast(secret_small secret_x) { return secret_x; }
        #define SECRET_F secret_fast
        #elif LEVEL > 1
        #define SECRET_F(secret_y) ((secret_y) * LEVEL + EXTRA)
        #else
        #define SECRET_F abs
        #endif
        #ifdef FAST
        kernel void only_fast(global int *secret_o) { *secret_o = secret_fast(2); }
        #endif
        """
        + computing("SECRET_F(i)"),
        "-DFAST",
        "-DLEVEL=2 -DEXTRA=7",
    ),
    "a default that the load overrides": (
        computing("N + secret", "#ifndef N\n#define N 4\n#endif\nconstant int secret = N;"),
        "-DN=9",
    ),
    "a macro that only some branches define": (
        computing("1\n#if WIDE\n+ 1\n#endif\n", "#ifdef BIG\n#define WIDE 1\n#endif"),
        "-DWIDE",
        "-DBIG",
    ),
    "a variable or a macro": (
        "kernel void k(global int *out\n#ifndef FIXED\n, int WIDTH\n#endif\n) { *out = WIDTH; }",
        "-DFIXED -DWIDTH=3",
    ),
    "a condition that changes between two tests": (
        computing(
            "1\n#ifdef A\n#if M\n+ 1\n#endif\n#endif\n", "#ifdef A\n#define M 1\n#endif\n#define A"
        ),
        "-DM",
    ),
    "what looks like an include guard": (
        '#line 1 "a.cl"\n#ifndef SLOW\n#define SLOW\n#define E 1\n#endif\n#line 5 "a.cl"\n'
        + computing("1\n#ifdef E\n+ 1\n#endif\n"),
        "-DSLOW",
    ),
    "a stand-in for a vendor's builtin": (
        computing(
            "fast_rotate(i, 1, 2)",
            "#ifndef REAL\nint fast_rotate(int x, int y, int z) { return x; }\n#endif",
        ),
        "-DREAL -Dfast_rotate=mad24",
    ),
    "a prototype of what is linked in": (computing("far(i)", "int far(int secret);"),),
    "names that builtins have too": (
        computing(
            "f(1) + length((float2)(i).xy) + ((int4)(i)).lo.s1",
            "int f(int length) { int lo = 1, s1 = 2, xy = 3, step = 4; return lo+s1+xy+step; }",
        ),
    ),
    "a macro around a function of its name": (
        computing("__builtin_abs(i)", "#define __builtin_abs(secret) __builtin_abs(secret - 2)"),
    ),
    "pasting": (
        """
        #define SECRET_CAT(secret_a, secret_b) secret_a ## secret_b
        #define SECRET_XCAT(secret_a, secret_b) SECRET_CAT(secret_a, secret_b)
        #define SECRET_MAKE(T) T add_ ## T(T secret_v) { return secret_v + 1; }
        SECRET_MAKE(int)
        int mul_int(int v) { return v * 2; }
        int mul_long(long v) { return v * 3; }
        #ifndef TYPE
        #define TYPE int
        #endif
        """
        + computing("add_int(i) + SECRET_XCAT(mul_, TYPE)(i)"),
        "-DTYPE=long",
    ),
    "pasting that names a macro": (
        computing(
            "1\n#ifdef ON\n+ CAT(ST, CAT2(E, P))(i)\n#endif\n",
            "#define CAT2(p, q) p##q\n#define CAT(p, q) CAT2(p, q)\n"
            "#define STEP(secret) (secret + SCALE)\nint f(void) { return 0; }\n"
            "#ifndef ON\nconstant int SCALE = 1;\n#endif",
        ),
        "-DON -DSCALE=5",
    ),
    "a paster that is handed around": (
        computing(
            "APPLY(CAT, fi, rst)(i) + ALIAS(se, cond)(i) + CALL(CAT, (th, ird))(i)",
            "#define CAT(p, q) p##q\n#define ALIAS CAT\n#define APPLY(f, p, q) f(p, q)\n"
            "#define CALL(f, list) f list\nint first(int v) { return 1; }\n"
            "int second(int v) { return 2; }\nint third(int v) { return 3; }",
        ),
    ),
    "arguments that come from one macro": (
        computing(
            "SPREAD(PAIR)(i) + LAST(1, one, _b)(i)",
            "#define CAT(p, q) p##q\n#define SPREAD(both) CAT(both)\n#define PAIR one, _a\n"
            "#define LAST(secret, ...) CAT(__VA_ARGS__)\n"
            "int one_a(int v) { return 1; }\nint one_b(int v) { return 2; }",
        ),
    ),
    "stringising": (
        '#define STR(secret) #secret\n#define SHOW(secret) printf("%s %d", STR(secret), secret)\n'
        "#define SUM  total +  ( 1 )\n"
        + KERNEL
        % "int total = i, secret_b = 2; SHOW(SUM* total  -1); *out = secret_b;",
    ),
    "the name of a function": (
        '#define SECRET_SAY printf("%s", __func__)\nvoid shown(void) { SECRET_SAY; }\n'
        "void secret_quiet(void) { shown(); }\n" + KERNEL % "secret_quiet();",
    ),
    "lines and files": (
        '#line 40 "real.cl"\n#define SECRET_AT(p) (__LINE__ + p) /* one\ntwo */\n#if 0\nx\n#endif\n'
        + computing("__LINE__ + \\\n SECRET_AT(\n1\n) +\n\n__LINE__ + sizeof(__FILE__)"),
    ),
    "a line that a splice begins": (computing("i + \\\n__LINE__"),),
    "lines alone": (computing("__LINE__", '#line 7 "secret.cl"\n// secret\n\n'),),
    "kernels that macros declare": (
        """
        #define SECRET_SIZE 8
        #define ENTRY __kernel __attribute__((reqd_work_group_size(8, 1, 1)))
        #define WHOLE(name, n) kernel void name(global int *secret_o) { *secret_o = n; }
        #define NAMED(name) name
        #define RENAMED real_name
        #ifdef ON
        ENTRY void one(global int *secret_p) { *secret_p = SECRET_SIZE; }
        WHOLE(two, 2)
        void kernel three(void) {}
        kernel void NAMED(four)(global int *secret_q) {}
        kernel void RENAMED(void) {}
        #endif
        kernel void
        #ifdef ON
        five(
        #else
        six(
        #endif
        global int *out) {}
        """,
        "-DON",
    ),
    "attributes and pragmas": (
        '#define SECRET_N 4\n#define COUNT 2\n#pragma message "secret"\n'
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
        "struct __attribute__((packed, aligned(SECRET_N))) s { char c; int secret; };\n"
        + KERNEL
        % (
            "int packed = 1, aligned = 2, unroll = 3, enable = 4;\n#pragma unroll SECRET_N\n"
            'for (int j = 0; j < i; j++) _Pragma("unroll COUNT") for (int n = 0; n < j; n++)'
            "out[j] += sizeof(struct s) + packed + aligned + unroll + enable;"
        ),
    ),
    "inline assembly": (
        KERNEL
        % 'int v, secret = i; __asm__("mov %[v], %1" : [v] "=r"(v) : "r"(secret)); *out = v;',
    ),
    "tokens that would merge": (
        computing(
            "SECRET_P + i - -i + +i / *out + 0xe + 1 - SECRET_M i + 1. + .5",
            "#define SECRET_P (1)\n#define SECRET_M -",
        ),
    ),
    "old and odd spellings": (
        "??=define SECRET_\\\r\nA 3\r\n%:define secret_b(v) v<:0:>\n"
        "/* secret\n*/ # /* secret */ define secret_é$ '\\''\n"
        + computing('SECRET_A + secret_b(out) + secret_é$ + sizeof("// /* \\" ??/n")'),
    ),
    "prose": (
        computing("1", "#if 0\nthe secret isn't\n#if 1\nsecret\n#endif\n#else\n#endif secret\n")
        + "#ifdef NEVER\n#error a secret isn't here\n#endif",
    ),
    "declared through macros": (
        "#define SECRET_EACH(secret_v, n) for (int secret_v = 0; secret_v < n; secret_v++)\n"
        "#define SECRET_SWAP(p, q) { int secret_tmp = p; p = q; q = secret_tmp; }\n"
        "#define SECRET_OP(name, op) int name(int p, int q) { return p op q; }\n"
        "#define SECRET_GLOBAL global\n#define SECRET_REAL float\nSECRET_OP(secret_add, +)\n"
        + KERNEL
        % (
            "SECRET_GLOBAL int *secret_p = out; SECRET_REAL secret_r = 1;"
            "SECRET_EACH(secret_j, 4) SECRET_SWAP(secret_p[secret_j], i)"
            "*out = secret_add(i, secret_r);"
        ),
    ),
    "load-time macros beside other names": (
        '#define AREA (2 + 3)\n#define FORMAT "%d"\n'
        + KERNEL
        % (
            "\n#ifdef ON\nint secret = AREA * SIDE; printf(FORMAT ENDING, i * DEPTH, (T)MORE);"
            " EACH(i) { *out = secret; }\n#endif\n"
        ),
        '-DON -DSIDE=2 -DENDING="x" -DDEPTH=3 -DT=int -DMORE=1 -DEACH=if',
    ),
    "names like the new ones": (
        computing(
            "_o1 + _o2 + _o3", "constant int _o2 = 1, _o1 = 2;\n#ifndef _o3\n#define _o3 5\n#endif"
        ),
        "-D_o3=4",
    ),
}
