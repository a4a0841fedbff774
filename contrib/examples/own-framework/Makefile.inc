# libtool leaves the program and its components side by side, in .libs/.
noinst_PROGRAMS += contrib/examples/own-framework/acme-sum
contrib_examples_own_framework_acme_sum_SOURCES = contrib/examples/own-framework/acme-sum.c \
	contrib/examples/own-framework/sum.h
contrib_examples_own_framework_acme_sum_LDADD = libweft.la

noinst_LTLIBRARIES += contrib/examples/own-framework/acme_sum_adler.la \
	contrib/examples/own-framework/acme_sum_fnv.la
contrib_examples_own_framework_acme_sum_adler_la_SOURCES = contrib/examples/own-framework/adler.c
contrib_examples_own_framework_acme_sum_adler_la_LDFLAGS = $(COMPONENT_LDFLAGS) -rpath $(libdir)
contrib_examples_own_framework_acme_sum_fnv_la_SOURCES = contrib/examples/own-framework/fnv.c
contrib_examples_own_framework_acme_sum_fnv_la_LDFLAGS = $(COMPONENT_LDFLAGS) -rpath $(libdir)
contrib_examples_own_framework_acme_sum_fnv_la_LIBADD = libweft.la

own_frameworkdir = $(examplesdir)/own-framework
dist_own_framework_DATA = $(wildcard $(srcdir)/contrib/examples/own-framework/*.[ch])
