lib_LTLIBRARIES += libweft-am2.la
include_HEADERS = contrib/am2/ammpi.h contrib/am2/ammpi_sends.h contrib/am2/ammpi_spmd.h
pkgconfig_DATA += contrib/am2/weft-am2.pc

libweft_am2_la_SOURCES = contrib/am2/bundle.c contrib/am2/endpoint.c contrib/am2/error.c \
	contrib/am2/exit.c contrib/am2/job.c contrib/am2/layer.h contrib/am2/message.h \
	contrib/am2/receive.c contrib/am2/send.c contrib/am2/spmd.c contrib/am2/stats.c \
	contrib/am2/translation.c
libweft_am2_la_LIBADD = libweft.la
# It leaves an exit handler and a signal handler behind, so it must never be unloaded. It finds
# libweft beside itself, wherever the prefix is moved.
libweft_am2_la_LDFLAGS = -version-info 0:1:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
	-Wl,-rpath,'$$ORIGIN' -Wl,--version-script=$(srcdir)/contrib/am2/libweft-am2.map
EXTRA_libweft_am2_la_DEPENDENCIES = contrib/am2/libweft-am2.map
EXTRA_DIST += contrib/am2/libweft-am2.map
