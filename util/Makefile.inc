weftinclude_HEADERS += include/weft/status.h
libweft_la_SOURCES += util/file.c util/file.h util/fork.c util/fork.h util/lines.h util/list.h util/log.c \
	util/log.h util/memory.c util/memory.h util/sized.c util/sized.h util/span.c util/span.h \
	util/status.c util/status.h util/table.c util/table.h util/text.c util/text.h
componentinclude_HEADERS += include/weft/component/descriptor.h
libweft_la_SOURCES += util/descriptor.c util/inherit.c
weftinclude_HEADERS += include/weft/call.h
libweft_la_SOURCES += util/call.c util/call.h
