EXTRA_DIST += test/memory/scenes

if HAVE_CHECK
check_PROGRAMS += test/memory/test_memory test/memory/ordering test/memory/regions \
	test/memory/sections test/memory/shadow test/memory/waits
TESTS += test/memory/test_memory
endif

test_memory_test_memory_SOURCES = test/memory/memory.c
test_memory_test_memory_LDADD = $(TEST_LIBS)
test_memory_test_memory_LDFLAGS = -no-install
test_memory_ordering_SOURCES = test/memory/ordering.c test/memory/memories.h
test_memory_ordering_LDADD = libweft.la
test_memory_ordering_LDFLAGS = -no-install -pthread
test_memory_regions_SOURCES = test/memory/regions.c test/memory/regions.h test/memory/moved.c \
	test/memory/memories.h
test_memory_regions_LDADD = libweft.la
test_memory_regions_LDFLAGS = -no-install -pthread
test_memory_sections_SOURCES = test/memory/sections.c test/memory/memories.h
test_memory_sections_LDADD = libweft.la
test_memory_sections_LDFLAGS = -no-install -pthread -Wl,-z,lazy
test_memory_shadow_SOURCES = test/memory/shadow.c test/memory/memories.h test/memory/writer.c \
	test/memory/writer.h
test_memory_shadow_LDADD = libweft.la
test_memory_shadow_LDFLAGS = -no-install -pthread
test_memory_waits_SOURCES = test/memory/waits.c test/memory/memories.h
test_memory_waits_LDADD = libweft.la
test_memory_waits_LDFLAGS = -no-install -pthread
