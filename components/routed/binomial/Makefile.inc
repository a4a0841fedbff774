weft_weft_routed_binomial_la_SOURCES = components/routed/binomial/binomial.c
weft_weft_routed_binomial_la_LIBADD = libweft.la
