/* Weft as `make install` leaves it, moved to the test's own folder. */
#ifndef TEST_BASE_PREFIX_H
#define TEST_BASE_PREFIX_H

#include "test/support/support.h"

/* Copies the installation, points PATH and pkg-config at it, and sets $LIB and $ETC. */
void install_here(void);

#endif
