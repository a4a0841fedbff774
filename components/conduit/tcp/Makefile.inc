weft_weft_conduit_tcp_la_SOURCES = components/conduit/tcp/tcp.c
weft_weft_conduit_tcp_la_LIBADD = libweft.la
