EXTRA_DIST += contrib/bench/compare contrib/bench/plot.py contrib/bench/race.py \
	contrib/bench/rivals.py contrib/bench/rows contrib/bench/check.h contrib/bench/trials.h \
	contrib/bench/recovery.h contrib/bench/recovery-mpi.c contrib/bench/collectives.py \
	contrib/bench/crew.h contrib/bench/results.py contrib/bench/table.py

noinst_PROGRAMS += contrib/bench/bare-bench
contrib_bench_bare_bench_SOURCES = contrib/bench/bare/bare.h contrib/bench/bare/main.c \
	contrib/bench/bare/memory.c contrib/bench/bare/socket.c

noinst_PROGRAMS += contrib/bench/cost-bench contrib/bench/paths contrib/bench/startup
contrib_bench_cost_bench_LDADD = libweft.la
contrib_bench_paths_LDADD = libweft.la
contrib_bench_startup_LDADD = libweft.la

noinst_PROGRAMS += contrib/bench/bss-bench
contrib_bench_bss_bench_LDADD = libweft.la

noinst_PROGRAMS += contrib/bench/recovery contrib/bench/team-paths
contrib_bench_recovery_LDADD = libweft.la
contrib_bench_team_paths_LDADD = libweft.la

noinst_PROGRAMS += contrib/bench/thread-bench
contrib_bench_thread_bench_LDADD = libweft.la
contrib_bench_thread_bench_LDFLAGS = -pthread

noinst_PROGRAMS += contrib/bench/coll-bench
contrib_bench_coll_bench_LDADD = libweft.la
CLEANFILES += $(addprefix contrib/bench/coll-bench-,openmpi openmpi5 mpich)

noinst_PROGRAMS += contrib/bench/am2-bench
contrib_bench_am2_bench_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/contrib/am2
contrib_bench_am2_bench_LDADD = libweft-am2.la
contrib_bench_am2_bench_LDFLAGS = -no-install

if HAVE_MPI
noinst_PROGRAMS += contrib/bench/mpi-bench
endif
CLEANFILES += contrib/bench/mpi-bench-openmpi5
contrib_bench_mpi_bench_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
contrib_bench_mpi_bench_LDADD = $(MPI_LIBS) -lpthread

if HAVE_MSGPACK
noinst_PROGRAMS += contrib/bench/dss-rivals
endif
contrib_bench_dss_rivals_CPPFLAGS = $(AM_CPPFLAGS) $(MSGPACK_CFLAGS)
contrib_bench_dss_rivals_LDADD = $(MSGPACK_LIBS)
