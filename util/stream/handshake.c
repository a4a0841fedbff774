#include "util/stream/handshake.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#define MAGIC                                                                                      \
    {                                                                                              \
        'W', 'e', 'f', 't', '/', '1', '\n'                                                         \
    }

_Static_assert(sizeof(struct greeting) == 80, "a greeting has no padding");

void handshake_derive_key(uint8_t derived[WEFT_KEY_SIZE], const uint8_t *key, const char *purpose)
{
    crypto_generichash(derived, WEFT_KEY_SIZE, (const uint8_t *)purpose, strlen(purpose), key,
                       WEFT_KEY_SIZE);
}

static void sign(const struct handshake *handshake, const struct greeting *greeting,
                 uint8_t hash[HANDSHAKE_HASH_SIZE])
{
    struct greeting chained = *greeting;
    memcpy(chained.hash, handshake->hash, sizeof chained.hash);
    crypto_generichash(hash, HANDSHAKE_HASH_SIZE, (const uint8_t *)&chained, sizeof chained,
                       handshake->key, WEFT_KEY_SIZE);
}

struct greeting handshake_next(struct handshake *handshake)
{
    struct greeting greeting = {
        .magic = MAGIC,
        .kind = ++handshake->last,
        .dialler = htole64(handshake->dialler),
        .listener = htole64(handshake->listener),
    };
    randombytes_buf(greeting.nonce, sizeof greeting.nonce);
    sign(handshake, &greeting, greeting.hash);
    memcpy(handshake->hash, greeting.hash, sizeof greeting.hash);
    return greeting;
}

struct greeting handshake_refusal(enum greeting_kind why)
{
    return (struct greeting){.magic = MAGIC, .kind = (uint8_t)why};
}

enum greeting_kind handshake_read(struct handshake *handshake, const struct greeting *greeting)
{
    static const uint8_t magic[] = MAGIC;
    enum greeting_kind kind = greeting->kind;
    if (memcmp(greeting->magic, magic, sizeof magic) != 0 || kind > GREETING_JUNK)
        return GREETING_JUNK;
    if (kind > GREETING_WELCOME)
        return kind;
    if (kind != handshake->last + 1U)
        return GREETING_JUNK;

    uint8_t hash[HANDSHAKE_HASH_SIZE];
    sign(handshake, greeting, hash);
    if (crypto_verify_32(hash, greeting->hash) != 0)
        return GREETING_WRONG_KEY;

    uint64_t dialler = le64toh(greeting->dialler);
    bool naming = kind == GREETING_HELLO ||
                  (kind == GREETING_WELCOME && handshake->dialler == WEFT_MESH_NAMELESS);
    if (le64toh(greeting->listener) != handshake->listener ||
        (!naming && dialler != handshake->dialler))
        return GREETING_WRONG_NAME;
    handshake->dialler = dialler;
    handshake->last = greeting->kind;
    memcpy(handshake->hash, hash, sizeof hash);
    return kind;
}
