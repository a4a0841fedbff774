weft_weft_notifier_file_la_SOURCES = components/notifier/file/file.c \
	components/notifier/file/line.c components/notifier/file/line.h
weft_weft_notifier_file_la_LIBADD = libweft.la $(JANSSON_LIBS)
