noinst_PROGRAMS += contrib/examples/epoll contrib/examples/forward contrib/examples/halo \
	contrib/examples/hello contrib/examples/solver contrib/examples/steal \
	contrib/examples/summa contrib/examples/wordcount

contrib_examples_epoll_SOURCES = contrib/examples/epoll.c contrib/examples/example.h
contrib_examples_epoll_LDADD = libweft.la
contrib_examples_epoll_LDFLAGS = -no-install
contrib_examples_forward_SOURCES = contrib/examples/forward.c contrib/examples/example.h
contrib_examples_forward_LDADD = libweft.la
contrib_examples_forward_LDFLAGS = -no-install
contrib_examples_halo_SOURCES = contrib/examples/halo.c contrib/examples/example.h
contrib_examples_halo_LDADD = libweft.la
contrib_examples_halo_LDFLAGS = -no-install
contrib_examples_hello_SOURCES = contrib/examples/hello.c
contrib_examples_hello_LDADD = libweft.la
contrib_examples_hello_LDFLAGS = -no-install
contrib_examples_solver_SOURCES = contrib/examples/solver.c contrib/examples/example.h
contrib_examples_solver_LDADD = libweft.la
contrib_examples_solver_LDFLAGS = -no-install
contrib_examples_steal_SOURCES = contrib/examples/steal.c contrib/examples/example.h
contrib_examples_steal_LDADD = libweft.la
contrib_examples_steal_LDFLAGS = -no-install -pthread
contrib_examples_summa_SOURCES = contrib/examples/summa.c contrib/examples/example.h
contrib_examples_summa_LDADD = libweft.la
contrib_examples_summa_LDFLAGS = -no-install
contrib_examples_wordcount_SOURCES = contrib/examples/wordcount.c contrib/examples/example.h
contrib_examples_wordcount_LDADD = libweft.la
contrib_examples_wordcount_LDFLAGS = -no-install

if HAVE_MPI
noinst_PROGRAMS += contrib/examples/embed-mpi
endif
contrib_examples_embed_mpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
contrib_examples_embed_mpi_LDADD = libweft.la $(MPI_LIBS)
noinst_PROGRAMS += contrib/examples/kv contrib/examples/kv-server
contrib_examples_kv_SOURCES = contrib/examples/kv.c contrib/examples/kv.h contrib/examples/example.h
contrib_examples_kv_LDADD = libweft.la
contrib_examples_kv_LDFLAGS = -no-install
contrib_examples_kv_server_SOURCES = contrib/examples/kv-server.c contrib/examples/kv.h \
	contrib/examples/example.h
contrib_examples_kv_server_LDADD = libweft.la
contrib_examples_kv_server_LDFLAGS = -no-install
