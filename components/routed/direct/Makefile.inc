weft_weft_routed_direct_la_SOURCES = components/routed/direct/direct.c
weft_weft_routed_direct_la_LIBADD = libweft.la
