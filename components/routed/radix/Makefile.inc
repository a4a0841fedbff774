weft_weft_routed_radix_la_SOURCES = components/routed/radix/radix.c
weft_weft_routed_radix_la_LIBADD = libweft.la
