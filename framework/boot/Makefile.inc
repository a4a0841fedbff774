componentinclude_HEADERS += include/weft/component/boot.h
libweft_la_SOURCES += framework/boot/boot.h framework/boot/state.h framework/boot/boot.c \
	framework/boot/identity.c framework/boot/agree.c framework/boot/orphan.c \
	framework/boot/launcher.c framework/boot/values.c framework/boot/directory.c \
	framework/boot/directory.h
