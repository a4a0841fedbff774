weftinclude_HEADERS += include/weft/dss.h include/weft/name.h
componentinclude_HEADERS += include/weft/component/dss.h
libweft_la_SOURCES += dss/arith.c dss/blobs.c dss/buffer.c dss/buffer.h dss/callbacks.c dss/dss.h \
	dss/dump.c dss/fields.c dss/name.c dss/name.h dss/pack.c dss/plain.c dss/registry.c \
	dss/state.c dss/state.h dss/stencil.c dss/stencil.h dss/tagged.c dss/type.h dss/unpack.c \
	dss/values.c framework/dss.c
