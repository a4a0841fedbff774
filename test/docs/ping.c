/* The AMMPI program that docs/am2.md ports. */
#include <ammpi_spmd.h>

#include <stddef.h>

#define PING 1

static int pings;

static void on_ping(void *token)
{
    (void)token;
    pings++;
}

int main(int argc, char **argv)
{
    eb_t eb;
    ep_t ep;
    int failed = AMX_SPMDStartup(&argc, &argv, 0, NULL, &eb, &ep) ||
                 AM_SetHandler(ep, PING, on_ping) || AMX_SPMDBarrier() ||
                 AM_Request0(ep, (AMX_SPMDMyProc() + 1) % AMX_SPMDNumProcs(), PING) ||
                 AMX_SPMDBarrier();
    return failed || pings != 1;
}
