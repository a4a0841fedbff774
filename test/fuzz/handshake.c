/* A meddler between two honest sides: a greeting is accepted exactly if it is unchanged. */
#include "util/stream/handshake.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t key[WEFT_KEY_SIZE] = {1};
    if (size < 2)
        return 0;
    struct handshake sides[2] = {
        {.key = key, .listener = 2, .dialler = data[0] & 4 ? WEFT_MESH_NAMELESS : 1},
        {.key = key, .listener = 2},
    };
    for (unsigned step = 0; step < 4; step++) {
        const struct greeting sent = handshake_next(&sides[step % 2]);
        struct greeting heard = sent;
        if (step == data[0] % 4U)
            for (size_t i = 2; i < size; i++)
                ((uint8_t *)&heard)[(data[1] + i) % sizeof heard] ^= data[i];
        enum greeting_kind kind = handshake_read(&sides[1 - step % 2], &heard);
        if (memcmp(&sent, &heard, sizeof sent) != 0) {
            if (kind <= GREETING_WELCOME || kind > GREETING_JUNK)
                abort();
            break;
        }
        if (kind != sent.kind)
            abort();
    }
    return 0;
}
