EXTRA_DIST += test/coll/huge test/coll/simulator/counts.md

if HAVE_CHECK
check_PROGRAMS += test/coll/test_coll test/coll/member test/coll/random
TESTS += test/coll/test_coll test/coll/huge
endif

test_coll_test_coll_SOURCES = test/coll/coll.c
test_coll_test_coll_LDADD = $(TEST_LIBS)
test_coll_test_coll_LDFLAGS = -no-install

test_coll_member_SOURCES = test/coll/arguments.c test/coll/call.c test/coll/call.h \
	test/coll/failures.c test/coll/footprint.c test/coll/member.c test/coll/member.h \
	test/coll/mismatches.c test/coll/numbers.c test/coll/shortages.c test/coll/waits.c \
	test/teams/scene.c
test_coll_member_LDADD = libweft.la -ldl
test_coll_member_LDFLAGS = -no-install

test_coll_random_SOURCES = test/coll/random.c test/coll/call.c
test_coll_random_LDADD = libweft.la
test_coll_random_LDFLAGS = -no-install
