weft_weft_notifier_command_la_SOURCES = components/notifier/command/command.c \
	components/notifier/command/words.c components/notifier/command/words.h
weft_weft_notifier_command_la_LIBADD = libweft.la
