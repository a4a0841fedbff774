weft_weft_conduit_ucx_la_SOURCES = \
	components/conduit/ucx/backlog.c \
	components/conduit/ucx/choose.c \
	components/conduit/ucx/component.c \
	components/conduit/ucx/frames.c \
	components/conduit/ucx/library.c \
	components/conduit/ucx/memory.c \
	components/conduit/ucx/peer.c \
	components/conduit/ucx/progress.c \
	components/conduit/ucx/transfer.c \
	components/conduit/ucx/ucx.h
weft_weft_conduit_ucx_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
weft_weft_conduit_ucx_la_CFLAGS = $(AM_CFLAGS) $(UCX_RPATH)
weft_weft_conduit_ucx_la_LIBADD = libweft.la -ldl
