noinst_PROGRAMS += contrib/examples/farm/farm
contrib_examples_farm_farm_LDADD = libweft.la

farmdir = $(examplesdir)/farm
dist_farm_DATA = contrib/examples/farm/farm.c
