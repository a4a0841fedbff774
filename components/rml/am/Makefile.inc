weft_weft_rml_am_la_SOURCES = components/rml/am/am.c
weft_weft_rml_am_la_LIBADD = libweft.la
