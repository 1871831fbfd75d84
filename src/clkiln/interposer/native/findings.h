/* What CLKILN_CHECK finds, and its report: names, counts and sizes of errors, and no more. */
#pragma once
#include "lists.h"

/* Those after DIFFERENT say why a launch was not checked. */
typedef enum {
    EQUAL,
    CLOSE,
    UNSTEADY,
    DIFFERENT,
    UNFINISHED,
    NOT_SERVED,
    NO_SOURCE,
    NOT_BUILT,
    IT_PRINTS,
    HAS_VARIABLES,
    IT_ENQUEUES,
    HAS_POINTERS,
    ODD_ARGUMENT,
    OVERLAPS,
    NO_COPY,
    TOO_MANY_WAIT,
    SMALLER_GROUPS,
    IN_COMMAND_BUFFER,
    DRIVER_FAILED,
    VERDICT_COUNT
} verdict;

typedef struct tally tally;

/* Of a kernel. It lasts as long as the process; NULL if memory ran out. */
tally *tally_of(const char *program, const char *kernel);
/* The launch counts as unfinished until it has its verdict. Returns its number in the tally. */
size_t begin_launch(tally *of);
/* The first detail of a kernel's that comes with DIFFERENT is reported at once. */
void end_launch(tally *of, verdict found, const char *detail);
/* The driver's build has disagreed with itself. */
void note_unsteadiness(tally *of);
/* Which bundle, image, device and driver the report is about. */
void note_checked_image(const char *bundle_id, const char *taken);
