EXTRA_DIST += test/support/conda test/support/hosts test/support/isolated test/support/count.h \
	test/support/process.h test/support/rank.h

# A test program defines test_suite() and links TEST_LIBS. Its folder's fragment lists it in
# check_PROGRAMS and TESTS, inside `if HAVE_CHECK`.
if HAVE_CHECK
check_LTLIBRARIES += test/libsupport.la
endif
test_libsupport_la_SOURCES = test/support/support.c test/support/support.h
test_libsupport_la_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) \
	-DBUILD_DIR='"$(abs_builddir)"' -DSOURCE_DIR='"$(abs_srcdir)"'
TEST_LIBS = test/libsupport.la libweft.la $(CHECK_LIBS)

# The tests start the tools thousands of times, and libtool's script for a tool costs several times
# as much as a short job. These scripts do the same without starting another process.
check_SCRIPTS = test/bin/weft-bench test/bin/weft-check test/bin/weft-info test/bin/weft-run
CLEANFILES += $(check_SCRIPTS)
$(check_SCRIPTS): Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { \
		echo '#!$(SHELL)'; \
		echo 'export LD_LIBRARY_PATH=$(abs_builddir)/.libs$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}'; \
		echo 'exec $(abs_builddir)/tools/.libs/$(@F) "$$@"'; \
	} >$@.new && chmod +x $@.new && mv $@.new $@
