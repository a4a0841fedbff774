if HAVE_CHECK
check_PROGRAMS += test/package/abi test/package/consumers
TESTS += test/package/abi test/package/consumers
endif

test_package_abi_LDADD = $(TEST_LIBS)
test_package_abi_LDFLAGS = -no-install
test_package_consumers_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DPREFIX='"$(prefix)"' \
	-DLIBDIR='"$(libdir)"' -DEXAMPLESDIR='"$(examplesdir)"'
test_package_consumers_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_package_consumers_LDFLAGS = -no-install
