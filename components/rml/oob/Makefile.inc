weft_weft_rml_oob_la_SOURCES = components/rml/oob/oob.c
weft_weft_rml_oob_la_LIBADD = libweft.la
