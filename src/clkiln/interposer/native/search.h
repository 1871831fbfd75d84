/* Seeks a program's headers as the driver's compiler would seek them now. */
#pragma once
#include "units.h"

enum { FILE_BUCKETS = 509 };

/* What has been seen at each path, so that no file is read twice for one unit. */
typedef struct {
    const unit *unit;
    struct file *buckets[FILE_BUCKETS];
    int saw_stub;
} seen_files;

/* The folder that a mark stands for in this build. */
typedef struct {
    uint32_t mark;
    kiln_span folder;
} binding;

typedef enum {
    HEADERS_DIFFER,
    HEADERS_UNSEEN, /* some are missing behind a stub, and the rest are the same */
    HEADERS_SAME
} header_verdict;

enum { ANGLED = 1, NEXT = 2, FORCED = 4, PROBED = 8, IMPORTED = 16 }; /* a lookup's kind */
enum { NO_PLACE = -1 };

#define GIVEN_FOLDER "\1" /* no real one: it has the headers given to clCompileProgram */

typedef struct file {
    struct file *next;
    kiln_buffer path;
    kiln_span given; /* its text, if it is given */
    int is_there, is_given, is_read, is_stub;
    file_id id;
    digest hash;
} file;

/* What one lookup came to. */
typedef struct finding {
    file *file;
    int place; /* among the searched folders; its includer's, if it is beside that */
    int is_searched;
    int is_behind_stub, is_unseen;
    uint32_t same_as;
    int has_sought_beside;
    const struct finding *twin; /* an earlier one that has too, of the same file */
    kiln_buffer shown; /* its name, as from a searched folder */
} finding;

typedef struct {
    seen_files *seen;
    unsigned order;
    list places;
    const kiln_buffer *bindings;
} search;

list places_of(const unit *of, unsigned order);
/* As `Search.find` in compiler/recorded/lookups.py. The source's own finding has no file. */
void find_header(const search *by, kiln_span name, unsigned kind, const finding *includer,
                 finding *found);

/* `bindings` is an array. `why` may be NULL. */
header_verdict replay_lookups(seen_files *seen, strings lookups, const kiln_buffer *bindings,
                              kiln_buffer *why);
void forget_files(seen_files *seen);
