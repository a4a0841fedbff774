weft_weft_conduit_shm_la_SOURCES = \
	components/conduit/shm/component.c \
	components/conduit/shm/connection.c \
	components/conduit/shm/file.c \
	components/conduit/shm/handover.c \
	components/conduit/shm/listen.c \
	components/conduit/shm/receive.c \
	components/conduit/shm/ring.h \
	components/conduit/shm/send.c \
	components/conduit/shm/shm.h
weft_weft_conduit_shm_la_LIBADD = libweft.la
