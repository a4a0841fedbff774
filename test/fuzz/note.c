/*
 * The reader of component notes. Chance never finds a valid ELF header, so each input is also
 * applied, as a list of changes, to the start of a real component: this program.
 *
 * Options: -max_len=1024
 */
#include "base/note.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEAD_SIZE 1280 /* the headers and the notes */

WEFT_COMPONENT(toy, fuzz, 1, 0, 0, .summary = "");

static weft_status_t try_file(const void *bytes, size_t size, uint64_t file_size)
{
    weft_component_note_t note;
    int fd = memfd_create("component", MFD_CLOEXEC);
    if (write(fd, bytes, size) != (ssize_t)size || ftruncate(fd, (off_t)file_size) != 0)
        abort();
    weft_status_t status = note_read(fd, file_size, &note);
    if (status == WEFT_OK && (strlen(note.framework) >= WEFT_COMPONENT_NAME_SIZE ||
                              strlen(note.name) >= WEFT_COMPONENT_NAME_SIZE))
        abort();
    close(fd);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t sound[HEAD_SIZE];
    static uint64_t file_size;
    if (!file_size) {
        int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        file_size = (uint64_t)lseek(fd, 0, SEEK_END);
        if (pread(fd, sound, HEAD_SIZE, 0) != HEAD_SIZE ||
            try_file(sound, HEAD_SIZE, file_size) != WEFT_OK)
            abort();
        close(fd);
    }
    try_file(data, size, size);

    uint8_t changed[HEAD_SIZE];
    memcpy(changed, sound, HEAD_SIZE);
    for (size_t i = 0; i + 3 <= size; i += 3)
        changed[((size_t)data[i] << 8 | data[i + 1]) % HEAD_SIZE] = data[i + 2];
    try_file(changed, HEAD_SIZE, file_size);
    return 0;
}
