if HAVE_CHECK
check_PROGRAMS += test/am2/am2 test/am2/program
TESTS += test/am2/am2
endif

test_am2_am2_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DLINK_FLAGS='"$(LDFLAGS)"'
test_am2_am2_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_am2_am2_LDFLAGS = -no-install

test_am2_program_SOURCES = test/am2/bundles.c test/am2/endings.c test/am2/main.c \
	test/am2/management.c test/am2/messages.c test/am2/program.h test/am2/refusals.c
test_am2_program_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/contrib/am2
test_am2_program_LDADD = libweft-am2.la
test_am2_program_LDFLAGS = -no-install
