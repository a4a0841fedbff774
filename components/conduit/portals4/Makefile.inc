EXTRA_DIST += components/conduit/portals4/README.md
weft_weft_conduit_portals4_la_SOURCES = \
	components/conduit/portals4/component.c \
	components/conduit/portals4/memory.c \
	components/conduit/portals4/pool.c \
	components/conduit/portals4/portals.h \
	components/conduit/portals4/receive.c \
	components/conduit/portals4/send.c
weft_weft_conduit_portals4_la_CPPFLAGS = $(AM_CPPFLAGS) $(PORTALS4_CFLAGS)
weft_weft_conduit_portals4_la_LIBADD = libweft.la $(PORTALS4_LIBS)
