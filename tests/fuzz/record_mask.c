/* The input is a command's words. No known value may survive masking, and the words must survive storage. */
#include "audit/mask/mask.h"
#include "audit/record/value.h"

#include <string.h>

#define SECRET "ababab"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf input = {0};
    AUTO_STRV struct strv words = {0};
    buf_add(&input, data, size);
    for (size_t i = 0; i <= size; i += strlen(input.data + i) + 1)
        strv_add(&words, input.data + i);

    struct masker *masker = masker_new();
    masker_add(masker, SECRET);
    masker_add_environment(masker, words.items);
    AUTO_BUF struct buf masked = {0};
    mask_words(masker, (const char *const *)words.items, words.count, &masked);
    masker_free(masker);

    AUTO_BUF struct buf json = {0};
    AUTO_BUF struct buf back = {0};
    words_to_json(&masked, &json);
    if (memmem(masked.data, masked.length, SECRET, strlen(SECRET)) ||
        words_from_json(json.data, &back) != words.count || back.length != masked.length ||
        memcmp(back.data, masked.data, masked.length) != 0)
        abort();
    words_from_json(input.data, &back);
    return 0;
}
