/* What clkiln.h calls of libzstd. The first call opens the library. */
#include <stddef.h>

static unsigned long long ZSTD_getFrameContentSize(const void *, size_t);
static size_t (*ZSTD_decompress)(void *, size_t, const void *, size_t);
