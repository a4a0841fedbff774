weft_weft_conduit_mpi_la_SOURCES = \
	components/conduit/mpi/component.c \
	components/conduit/mpi/frames.c \
	components/conduit/mpi/put.c \
	components/conduit/mpi/state.h \
	components/conduit/mpi/window.c \
	components/conduit/mpi/world.c \
	components/conduit/mpi/world.h
weft_weft_conduit_mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
weft_weft_conduit_mpi_la_LIBADD = libweft.la $(MPI_LIBS)
