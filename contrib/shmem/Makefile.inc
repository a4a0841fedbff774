lib_LTLIBRARIES += libweft-shmem.la
pkgconfig_DATA += contrib/shmem/weft-shmem.pc

libweft_shmem_la_SOURCES = contrib/shmem/area.c contrib/shmem/blocks.c contrib/shmem/blocks.h \
	contrib/shmem/collective.c contrib/shmem/context.c contrib/shmem/ending.c \
	contrib/shmem/environment.c contrib/shmem/heap.c contrib/shmem/job.c contrib/shmem/layer.h \
	contrib/shmem/lock.c contrib/shmem/on_exit.c contrib/shmem/operations.h \
	contrib/shmem/report.c contrib/shmem/routines.c contrib/shmem/sentry.c contrib/shmem/set.c \
	contrib/shmem/statics.c contrib/shmem/team.c contrib/shmem/threads.c \
	contrib/shmem/transfer.c contrib/shmem/wait.c contrib/shmem/word.c
libweft_shmem_la_LIBADD = libweft.la -ldl
# It leaves an exit handler and the buffer of stdout behind, so it must never be unloaded. It finds
# libweft beside itself, wherever the prefix is moved.
libweft_shmem_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
	-Wl,-rpath,'$$ORIGIN' -Wl,--version-script=$(srcdir)/contrib/shmem/libweft-shmem.map
EXTRA_libweft_shmem_la_DEPENDENCIES = contrib/shmem/libweft-shmem.map
EXTRA_DIST += contrib/shmem/libweft-shmem.map contrib/shmem/compiler.in contrib/shmem/oshrun.in

# The headers and the standard names have folders of their own, to be beside another OpenSHMEM's.
SHMEM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/contrib/shmem/include
shmemincludedir = $(includedir)/weft-shmem
shmeminclude_HEADERS = contrib/shmem/include/pshmem.h contrib/shmem/include/shmem.h \
	contrib/shmem/include/shmemx.h contrib/shmem/include/weft_shmem_table.h \
	contrib/shmem/include/weft_shmem_typed.h
shmemmppdir = $(shmemincludedir)/mpp
shmemmpp_HEADERS = contrib/shmem/include/mpp/pshmem.h contrib/shmem/include/mpp/shmem.h \
	contrib/shmem/include/mpp/shmemx.h

shmemwrapperdir = $(bindir)
shmemwrapper_SCRIPTS = contrib/shmem/weft-oshcc contrib/shmem/weft-oshc++
shmemnamesdir = $(libdir)/weft-shmem/bin
shmemnames_SCRIPTS = contrib/shmem/oshcc contrib/shmem/oshc++ contrib/shmem/oshrun
CLEANFILES += $(shmemwrapper_SCRIPTS) $(shmemnames_SCRIPTS)

# $(call shmem_compiler,FOLDER,VARIABLE,COMPILER)
shmem_compiler = $(call fill_in,$1,here) && \
	sed -i -e 's|[@]VARIABLE@|$2|' -e 's|[@]COMPILER@|$3|' $@ && chmod +x $@
contrib/shmem/weft-oshcc: contrib/shmem/compiler.in Makefile
	$(AM_V_GEN)$(call shmem_compiler,$(bindir),WEFT_CC,cc)
contrib/shmem/weft-oshc++: contrib/shmem/compiler.in Makefile
	$(AM_V_GEN)$(call shmem_compiler,$(bindir),WEFT_CXX,c++)
contrib/shmem/oshcc: contrib/shmem/compiler.in Makefile
	$(AM_V_GEN)$(call shmem_compiler,$(shmemnamesdir),WEFT_CC,cc)
contrib/shmem/oshc++: contrib/shmem/compiler.in Makefile
	$(AM_V_GEN)$(call shmem_compiler,$(shmemnamesdir),WEFT_CXX,c++)
contrib/shmem/oshrun: contrib/shmem/oshrun.in Makefile
	$(AM_V_GEN)$(call fill_in,$(shmemnamesdir),here) && chmod +x $@
