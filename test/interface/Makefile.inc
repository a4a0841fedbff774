EXTRA_DIST += test/frozen/README.md test/frozen/app.c test/frozen/conduit.c test/frozen/notifier.c \
	test/frozen/tuned.conf test/frozen/tuned.values test/frozen/typed.conf test/frozen/typed.values

if HAVE_CHECK
check_PROGRAMS += test/interface/frozen test/interface/growth test/interface/twins
TESTS += test/interface/frozen test/interface/growth test/interface/twins
endif

# A library with a sanitizer serves only programs that link it too.
test_interface_frozen_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DINCLUDEDIR='"$(includedir)"' \
	-DSANITIZERS='"$(filter -fsanitize=%,$(LDFLAGS))"'
test_interface_frozen_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_interface_frozen_LDFLAGS = -no-install
test_interface_growth_LDADD = $(TEST_LIBS)
test_interface_growth_LDFLAGS = -no-install
test_interface_twins_LDADD = $(TEST_LIBS)
test_interface_twins_LDFLAGS = -no-install
