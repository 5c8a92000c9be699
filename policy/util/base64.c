#include "policy/util/base64.h"

#include <nettle/base64.h>

void base64_add(struct buf *out, struct span bytes)
{
    size_t length = BASE64_ENCODE_RAW_LENGTH(bytes.length);
    base64_encode_raw(buf_reserve(out, length), bytes.length, (const uint8_t *)bytes.data);
    buf_truncate(out, out->length + length);
}

bool base64_add_decoded(struct buf *out, struct span text)
{
    struct base64_decode_ctx state;
    size_t length = BASE64_DECODE_LENGTH(text.length);
    base64_decode_init(&state);
    bool valid =
        base64_decode_update(&state, &length, (uint8_t *)buf_reserve(out, length), text.length, text.data);
    buf_truncate(out, out->length + (valid ? length : 0));
    return valid;
}
