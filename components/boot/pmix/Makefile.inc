weft_weft_boot_pmix_la_SOURCES = components/boot/pmix/pmix.c components/boot/pmix/process.c \
	components/boot/pmix/process.h components/boot/pmix/openmpi.c components/boot/pmix/openmpi.h \
	components/boot/pmix/daemon.c components/boot/pmix/daemon.h
weft_weft_boot_pmix_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
weft_weft_boot_pmix_la_LIBADD = libweft.la $(PMIX_LIBS)
