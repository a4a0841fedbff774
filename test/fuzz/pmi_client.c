/*
 * boot pmi1, hearing anything from its launcher. Each line of the input is one reply; the first
 * byte says how many sound ones come before them. The input must also survive encoding as a value.
 *
 * Sources: components/boot/pmi1/pmi1.c components/boot/pmi1/session.c components/boot/pmi1/wire.c
 * Sources: components/boot/pmi1/proxy.c
 * Flags: -Dweft_component_config=stub_config -Dweft_log=stub_log
 * Options: -max_len=8192
 */
#include "test/support/count.h"

#include "components/boot/pmi1/wire.h"

#include <weft/component/boot.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_REPLIES 32 /* so that the requests fit the socket unread */

extern const weft_component_desc_t weft_boot_pmi1_component;

/* The component runs without a base. Flags renames these two, so they replace the library's. */
const void *weft_component_config(const weft_component_t *component)
{
    (void)component;
    static const uint64_t no_timeout = 0;
    return &no_timeout;
}

void weft_log(const weft_component_t *component, int level, const char *format, ...)
{
    (void)component, (void)level, (void)format;
}

static void queue_replies(int fd, const uint8_t *data, size_t size)
{
    static const char *const sound[] = {
        "cmd=response_to_init rc=0\n", "cmd=maxes keylen_max=64 vallen_max=1024\n",
        "cmd=my_kvsname kvsname=job\n", "cmd=put_result rc=0\n", "cmd=barrier_out\n"};
    for (size_t i = 0; i < data[0] % (COUNT(sound) + 1); i++)
        send(fd, sound[i], strlen(sound[i]), 0);
    const uint8_t *at = data + 1;
    for (int count = 0; count < MAX_REPLIES && at < data + size; count++) {
        const uint8_t *end = memchr(at, '\n', (size_t)(data + size - at));
        end = end ? end + 1 : data + size;
        send(fd, at, (size_t)(end - at), 0);
        at = end;
    }
    shutdown(fd, SHUT_WR);
}

static void start_up(void)
{
    const weft_boot_ops_t *ops = weft_boot_pmi1_component.ops;
    int rank;
    int ranks;
    void *self;
    if (ops->open(NULL, &(weft_options_t)WEFT_OPTIONS_INIT, &rank, &ranks, &self) != WEFT_OK)
        return;
    void *value;
    size_t size;
    if (ops->put(self, "key", "value", 5) == WEFT_OK && ops->fence(self) == WEFT_OK &&
        ops->get(self, 1, "key", &value, &size) == WEFT_OK) {
        assert(size <= WEFT_BOOT_MAX_VALUE);
        explicit_bzero(value, size);
        free(value);
    }
    ops->close(self, false);
}

static void round_trip(const uint8_t *data, size_t size)
{
    char *text = wire_encode(data, size);
    void *value;
    size_t length;
    weft_status_t status = wire_decode(text, &value, &length);
    assert(status == WEFT_OK && length == size && memcmp(value, data, size) == 0);
    assert(wire_length(text) == strlen(text) && !strpbrk(text, " =\n"));
    free(value);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (size == 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return 0;
    char number[16];
    snprintf(number, sizeof number, "%d", ends[0]);
    setenv("PMI_FD", number, 1);
    setenv("PMI_RANK", "0", 1);
    setenv("PMI_SIZE", "2", 1);
    queue_replies(ends[1], data, size);
    start_up();
    close(ends[0]);
    close(ends[1]);
    round_trip(data, size);
    return 0;
}
