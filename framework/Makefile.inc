weftinclude_HEADERS += include/weft/weft.h include/weft/context.h
componentinclude_HEADERS += include/weft/component/job.h
libweft_la_SOURCES += framework/context.c framework/context.h framework/exit.c \
	framework/exit.h framework/streams.c framework/thread.c framework/thread.h framework/weft.c
