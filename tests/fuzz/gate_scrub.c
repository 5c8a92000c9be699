/* The scrubber. The input is a recipe for a stream with whole and partial secrets in it, and for its cuts. */
#include "tracer/gate/proto/scrub.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static const char *const pairs[][2] = {
    {"ghp_abababab/c+0123", "ghp_ZYXWVUTS/R+9876"},
    {"aaaaaaaabbbbbbbb", "QPONMLKJIHGFEDCB"},
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct needles needles;
    for (size_t i = needles.count ? COUNT_OF(pairs) : 0; i < COUNT_OF(pairs); i++)
        needles_add(&needles, pairs[i][0], pairs[i][1], UINT64_C(1) << i);

    CLEANUP(scrubber_free) struct scrubber scrubber = {.needles = &needles};
    AUTO_BUF struct buf piece = {0}, stream = {0}, out = {0};
    for (size_t i = 0; i <= size; i++) {
        unsigned char step = i < size ? data[i] : 0;
        if (step > 1 && step < 0x80) {
            buf_add_char(&piece, (char)step);
        } else if (step >= 0x80 && i + 2 < size) {
            const struct needle *needle = &needles.items[step % needles.count];
            size_t from = (unsigned char)data[i + 1] % needle->length, length = (unsigned char)data[i + 2];
            buf_add(&piece, needle->text + from,
                    length < needle->length - from ? length : needle->length - from);
            i += 2;
        } else {
            scrubber_feed(&scrubber, (struct span){buf_str(&piece), piece.length}, &out);
            buf_add(&stream, buf_str(&piece), piece.length);
            /* A piece that ends as an event does is never kept back. */
            require(!piece.length || piece.data[piece.length - 1] != '\n' || out.length == stream.length);
            buf_truncate(&piece, 0);
            if (step == 1 || i == size)
                scrubber_release(&scrubber, &out);
        }
    }
    require(out.length == stream.length);
    require(!needles_find(&needles, (struct span){buf_str(&out), out.length}));
    require(!scrubber.found == !needles_find(&needles, (struct span){buf_str(&stream), stream.length}));
    return 0;
}
