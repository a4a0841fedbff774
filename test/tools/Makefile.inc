EXTRA_DIST += test/tools/cluster test/tools/huge
TESTS += test/tools/cluster test/tools/huge

if HAVE_CHECK
check_PROGRAMS += test/tools/bench test/tools/conformance test/tools/starved
check_LTLIBRARIES += test/tools/weft_conduit_faulty.la test/tools/weft_conduit_model.la \
	test/tools/fenceless.la
TESTS += test/tools/bench
FIRST_TESTS += test/tools/conformance
endif

test_tools_bench_LDADD = $(TEST_LIBS) $(JANSSON_LIBS)
test_tools_bench_LDFLAGS = -no-install
test_tools_conformance_LDADD = $(TEST_LIBS) $(JANSSON_LIBS)
test_tools_conformance_LDFLAGS = -no-install
test_tools_starved_LDADD = libweft.la -ldl
test_tools_starved_LDFLAGS = -no-install
test_tools_bench_SOURCES = test/tools/bench.c
test_tools_conformance_SOURCES = test/tools/conformance.c
test_tools_starved_SOURCES = test/tools/starved.c

test_tools_weft_conduit_faulty_la_SOURCES = test/tools/faults.c
nodist_test_tools_weft_conduit_faulty_la_SOURCES = test/tools/faulty.c
test_tools_weft_conduit_faulty_la_LDFLAGS = $(COMPONENT_LDFLAGS) -rpath /nowhere \
	-Wl,--wrap=weft_mesh_create -Wl,--wrap=weft_mesh_destroy
test_tools_weft_conduit_faulty_la_LIBADD = libweft.la

test_tools_weft_conduit_model_la_SOURCES = test/tools/model.c
test_tools_weft_conduit_model_la_LDFLAGS = $(COMPONENT_LDFLAGS) -rpath /nowhere
test_tools_weft_conduit_model_la_LIBADD = libweft.la
test_tools_fenceless_la_SOURCES = test/tools/fenceless.c
test_tools_fenceless_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

if HAVE_CHECK
check_PROGRAMS += test/tools/optional test/tools/optional_rank
TESTS += test/tools/optional
endif
test_tools_optional_LDADD = $(TEST_LIBS)
test_tools_optional_LDFLAGS = -no-install
test_tools_optional_rank_LDADD = libweft.la
test_tools_optional_rank_LDFLAGS = -no-install

CLEANFILES += test/tools/faulty.c
test/tools/faulty.c: components/conduit/template.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed s/TEMPLATE/faulty/g $< >$@

if HAVE_CHECK
check_PROGRAMS += test/tools/tune
TESTS += test/tools/tune
endif
test_tools_tune_LDADD = $(TEST_LIBS) $(JANSSON_LIBS)
test_tools_tune_LDFLAGS = -no-install

EXTRA_DIST += test/tools/coll-hosts
TESTS += test/tools/coll-hosts
if HAVE_CHECK
check_PROGRAMS += test/tools/coll
check_LTLIBRARIES += test/tools/weft_coll_faulty.la
TESTS += test/tools/coll
endif
test_tools_coll_LDADD = $(TEST_LIBS)
test_tools_coll_LDFLAGS = -no-install
test_tools_weft_coll_faulty_la_SOURCES = test/tools/miscoll.c
test_tools_weft_coll_faulty_la_LDFLAGS = $(COMPONENT_LDFLAGS) -rpath /nowhere
test_tools_weft_coll_faulty_la_LIBADD = libweft.la
