weft_weft_boot_pmi1_la_SOURCES = components/boot/pmi1/pmi1.c components/boot/pmi1/wire.c \
	components/boot/pmi1/wire.h components/boot/pmi1/session.c components/boot/pmi1/session.h \
	components/boot/pmi1/proxy.c components/boot/pmi1/proxy.h
weft_weft_boot_pmi1_la_LIBADD = libweft.la $(SODIUM_LIBS)
