EXTRA_DIST += test/base/plugin.c

base_tests = test/base/params test/base/components test/base/info test/base/installed \
	test/base/setuid test/base/builtin test/base/jobs test/base/lent
if HAVE_CHECK
check_LTLIBRARIES += test/base/libhelp.la
check_PROGRAMS += $(base_tests) test/base/probe test/base/member
check_DATA += test/base/stage
TESTS += $(base_tests)
endif

base_cppflags = $(AM_CPPFLAGS) $(CHECK_CFLAGS) $(FOLDER_MACROS) -DSOURCE_DIR='"$(abs_srcdir)"' \
	-DBUILTIN_OBJECTS='"$(strip $(BUILTIN_OBJECTS))"'
test_base_libhelp_la_SOURCES = test/base/prefix.c test/base/prefix.h test/base/toy.c test/base/toy.h
test_base_libhelp_la_CPPFLAGS = $(base_cppflags) -DBINDIR='"$(bindir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPREFIX='"$(prefix)"'
test_base_installed_CPPFLAGS = $(base_cppflags)

test_base_params_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_base_params_LDFLAGS = -no-install
test_base_components_SOURCES = test/base/components.c test/base/scarce.c test/base/scarce.h
test_base_components_LDADD = test/base/libhelp.la $(TEST_LIBS) -lm
test_base_components_LDFLAGS = -no-install
test_base_info_LDADD = test/base/libhelp.la $(TEST_LIBS) $(JANSSON_LIBS)
test_base_info_LDFLAGS = -no-install
test_base_installed_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_base_installed_LDFLAGS = -no-install
test_base_setuid_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_base_setuid_LDFLAGS = -no-install
test_base_builtin_LDADD = $(TEST_LIBS)
test_base_builtin_LDFLAGS = -no-install
test_base_builtin_CPPFLAGS = $(base_cppflags)
test_base_jobs_LDADD = test/base/libhelp.la $(TEST_LIBS)
test_base_jobs_LDFLAGS = -no-install
test_base_jobs_CPPFLAGS = $(base_cppflags)
if HAVE_LIBFABRIC
test_base_jobs_CPPFLAGS += -DHAVE_LIBFABRIC
endif
if HAVE_MPI
test_base_jobs_CPPFLAGS += -DHAVE_MPI
endif
if HAVE_PMIX
test_base_jobs_CPPFLAGS += -DHAVE_PMIX
endif
test_base_lent_LDADD = $(TEST_LIBS)
test_base_lent_LDFLAGS = -no-install
test_base_probe_LDFLAGS = -no-install
test_base_member_LDADD = libweft.la -lm
test_base_member_LDFLAGS = -no-install

# Installing moves each component and each library but libweft aside for a moment, to relink it. So
# this comes after the tests are linked, and before any runs.
test/base/stage: $(lib_LTLIBRARIES) $(component_LTLIBRARIES) $(bin_PROGRAMS) $(HEADERS) \
		| $(check_PROGRAMS) $(check_LTLIBRARIES)
	$(AM_V_GEN)rm -rf $@ && $(MKDIR_P) $(@D) && \
		{ $(MAKE) install DESTDIR='$(abs_builddir)/$@' >$@.log 2>&1 || \
			{ cat $@.log; rm -rf $@; false; }; } && touch $@
CLEANFILES += test/base/stage.log
CLEANFOLDERS += test/base/stage
