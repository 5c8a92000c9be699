#include "audit/read/request.h"

#include "audit/mask/mask.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"

#include <string.h>

void request_path_glob(const char *path, struct buf *out)
{
    for (const char *mask; (mask = strstr(path, MASK_TEXT)); path = mask + strlen(MASK_TEXT)) {
        AUTO_FREE char *before = xstrndup(path, (size_t)(mask - path));
        glob_escape(before, out);
        buf_add_char(out, '*');
    }
    glob_escape(path, out);
}
