EXTRA_DIST += test/random/hunt test/random/seeds

if HAVE_CHECK
check_PROGRAMS += test/random/rank test/random/referee
TESTS += test/random/seeds
endif

test_random_rank_SOURCES = test/random/arena.c test/random/arena.h test/random/collectives.c \
	test/random/dice.h test/random/memories.c test/random/messages.c test/random/player.c \
	test/random/player.h test/random/post.c test/random/post.h test/random/rank.c \
	test/random/script.c test/random/seat.c test/random/seat.h test/random/senders.c \
	test/random/signals.c test/random/table.h test/coll/call.c test/memory/writer.c
test_random_rank_LDADD = libweft.la
test_random_rank_LDFLAGS = -no-install -pthread
test_random_referee_SOURCES = test/random/referee.c
test_random_referee_LDFLAGS = -no-install -pthread
