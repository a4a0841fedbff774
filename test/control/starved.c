/* Sends a long notice, whose text ends in "end", while no large block of memory can be had. */
#include <weft/weft.h>

#include <dlfcn.h>
#include <stdlib.h>

#define LENGTH 12000

static bool starving;

/* Stands in for the C library's, or a sanitizer's, throughout the process. */
WEFT_API __attribute__((no_sanitize("address", "thread", "undefined"))) void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return starving && size > LENGTH + 1000 ? NULL : next(size);
}

int main(void)
{
    weft_t *w;
    if (weft_init(&w, NULL) != WEFT_OK)
        return 1;
    starving = true;
    weft_notify(w, WEFT_SEVERITY_ERROR, 1, "%*s", LENGTH, "end");
    starving = false;
    return weft_finalize(w) != WEFT_OK;
}
