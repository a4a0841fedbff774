/* An AM-2 program that knows nothing of Weft. Every rank runs every case, on any number of ranks.
 */
#ifndef TEST_AM2_PROGRAM_H
#define TEST_AM2_PROGRAM_H

#include <ammpi.h>
#include <ammpi_spmd.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : AMX_FatalErr("%s:%d: not true: %s", __FILE__, __LINE__, #condition))
#define GIVES(call, code) CHECK((call) == (code))
#define OK(call) GIVES(call, AM_OK)
#define BAD(call) GIVES(call, AM_ERR_BAD_ARG)
#define POLL_UNTIL(bundle, condition)                                                              \
    while (!(condition))                                                                           \
    OK(AM_Poll(bundle))

#define MAX_DATA 65000
#define MAX_RANKS 64
#define TAG ((tag_t)0xFEDCBA9876543210U)

/* What start-up gave, and this rank's place in a ring. */
extern eb_t eb;
extern ep_t ep;
extern int me, ranks, next, previous;

/* Collective. Allocates an endpoint with TAG, and gathers every rank's name for it. */
ep_t allocate(eb_t bundle, en_t *names);
/* Maps names[i] at index i with TAG, and opens the endpoint for traffic. */
void map_all(ep_t endpoint, const en_t *names);

void test_messages(void);
void test_refusals(void);
void test_bundles(void);
void test_management(void);

/* Ends the program in the named way. */
void end_by(const char *way);

#endif
