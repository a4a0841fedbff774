if HAVE_CHECK
conduit_tests = test/conduit/test_credit test/conduit/test_reach test/conduit/test_sequences \
	test/conduit/test_promises
check_PROGRAMS += $(conduit_tests) test/conduit/corners \
	test/conduit/disagree test/conduit/serving test/conduit/unchanged test/conduit/unheard
TESTS += $(conduit_tests)
endif

test_conduit_test_credit_SOURCES = test/conduit/credit.c framework/conduit/endpoint/credit.c
test_conduit_test_credit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_conduit_test_credit_LDADD = $(TEST_LIBS)

test_conduit_test_reach_SOURCES = test/conduit/reach.c framework/conduit/transport/reach.c
test_conduit_test_reach_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_conduit_test_reach_LDADD = $(TEST_LIBS)

test_conduit_test_sequences_SOURCES = test/conduit/sequences.c
test_conduit_test_sequences_LDADD = $(TEST_LIBS)
test_conduit_test_sequences_LDFLAGS = -no-install
test_conduit_corners_SOURCES = test/conduit/corners.c test/conduit/corners.h \
	test/conduit/corners_segment.c
test_conduit_corners_LDADD = libweft.la
test_conduit_corners_LDFLAGS = -no-install -pthread

test_conduit_test_promises_SOURCES = test/conduit/promises.c
test_conduit_test_promises_LDADD = $(TEST_LIBS)
test_conduit_test_promises_LDFLAGS = -no-install
test_conduit_disagree_SOURCES = test/conduit/disagree.c
test_conduit_disagree_LDADD = libweft.la
test_conduit_disagree_LDFLAGS = -no-install
test_conduit_serving_SOURCES = test/conduit/serving.c
test_conduit_serving_LDADD = libweft.la
test_conduit_serving_LDFLAGS = -no-install
test_conduit_unchanged_SOURCES = test/conduit/unchanged.c
test_conduit_unchanged_LDADD = libweft.la -ldl -lm
test_conduit_unchanged_LDFLAGS = -no-install
test_conduit_unheard_SOURCES = test/conduit/unheard.c
test_conduit_unheard_LDADD = libweft.la
test_conduit_unheard_LDFLAGS = -no-install
