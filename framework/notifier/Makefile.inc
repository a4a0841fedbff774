weftinclude_HEADERS += include/weft/notifier.h
componentinclude_HEADERS += include/weft/component/notifier.h
libweft_la_SOURCES += framework/notifier/collect.c framework/notifier/fault.c \
	framework/notifier/format.c framework/notifier/help.c framework/notifier/notice.c \
	framework/notifier/notifier.c framework/notifier/notifier.h framework/notifier/report.c \
	framework/notifier/state.h
