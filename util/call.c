#include "util/call.h"

static _Thread_local const char *outermost;
static _Thread_local bool in_background;

const char *weft_call_enter(const char *name)
{
    const char *outer = outermost;
    outermost = outer ? outer : name;
    return outer;
}

void weft_call_leave(const char *outer)
{
    outermost = outer;
}

const char *call_name(void)
{
    return outermost;
}

void call_mark_background(void)
{
    in_background = true;
}

bool call_is_in_background(void)
{
    return in_background;
}
