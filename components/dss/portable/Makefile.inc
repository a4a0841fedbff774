weft_weft_dss_portable_la_SOURCES = components/dss/portable/portable.c \
	components/dss/portable/swap.c components/dss/portable/swap.h
weft_weft_dss_portable_la_LIBADD = libweft.la
