check_PROGRAMS += test/faults/victim
test_faults_victim_SOURCES = test/faults/victim.c test/faults/death.h
test_faults_victim_LDADD = libweft.la
test_faults_victim_LDFLAGS = -no-install
check_PROGRAMS += test/faults/parting
test_faults_parting_SOURCES = test/faults/parting.c
test_faults_parting_LDADD = libweft.la
test_faults_parting_LDFLAGS = -no-install
check_PROGRAMS += test/faults/absentee
test_faults_absentee_SOURCES = test/faults/absentee.c
test_faults_absentee_LDADD = libweft.la
test_faults_absentee_LDFLAGS = -no-install
check_PROGRAMS += test/faults/sleeper
test_faults_sleeper_LDADD = libweft.la
test_faults_sleeper_LDFLAGS = -no-install
check_PROGRAMS += test/faults/recovery
test_faults_recovery_SOURCES = test/faults/recovery.c test/faults/fate.c test/faults/fate.h
test_faults_recovery_LDADD = libweft.la
test_faults_recovery_LDFLAGS = -no-install
EXTRA_DIST += test/faults/kill

if HAVE_CHECK
fault_tests = test/faults/test_peers test/faults/test_guest test/faults/test_tight \
	test/faults/test_strangers
check_PROGRAMS += $(fault_tests)
TESTS += $(fault_tests)
endif

pair_sources = test/faults/pair.c test/faults/pair.h
test_faults_test_peers_SOURCES = test/faults/peers.c $(pair_sources)
test_faults_test_peers_LDADD = $(TEST_LIBS)
test_faults_test_guest_SOURCES = test/faults/guest.c $(pair_sources)
test_faults_test_guest_LDADD = $(TEST_LIBS)
test_faults_test_tight_SOURCES = test/faults/tight.c $(pair_sources)
test_faults_test_tight_LDADD = $(TEST_LIBS)
test_faults_test_strangers_SOURCES = test/faults/strangers.c $(pair_sources)
test_faults_test_strangers_LDADD = $(TEST_LIBS)

check_PROGRAMS += test/faults/crowd
test_faults_crowd_LDADD = libweft.la
test_faults_crowd_LDFLAGS = -no-install
check_PROGRAMS += test/faults/short_rank
test_faults_short_rank_LDADD = libweft.la
test_faults_short_rank_LDFLAGS = -no-install
if HAVE_CHECK
resource_tests = test/faults/test_descriptors test/faults/test_memory test/faults/test_buffers
check_PROGRAMS += $(resource_tests)
TESTS += $(resource_tests)
endif
test_faults_test_descriptors_SOURCES = test/faults/descriptors.c $(pair_sources)
test_faults_test_descriptors_LDADD = $(TEST_LIBS)
test_faults_test_memory_SOURCES = test/faults/memory.c $(pair_sources)
test_faults_test_memory_LDADD = $(TEST_LIBS)
test_faults_test_buffers_SOURCES = test/faults/buffers.c $(pair_sources)
test_faults_test_buffers_LDADD = $(TEST_LIBS)
