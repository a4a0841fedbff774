/*
 * fflush(NULL) takes the lock of every stream, and a thread that waits for input holds one for as
 * long as it waits. glibc exports its list of streams, though no header declares it.
 */
#include <weft/context.h>

#include <stdio.h>
#include <stdio_ext.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

void weft_stdio_flush(void)
{
    _IO_list_lock();
    for (FILE *stream = _IO_list_all; stream; stream = stream->_chain)
        if (__fpending(stream))
            fflush(stream);
    _IO_list_unlock();
}
