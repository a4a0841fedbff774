componentinclude_HEADERS += include/weft/component/routed.h
libweft_la_SOURCES += framework/routed/routed.c framework/routed/routed.h
