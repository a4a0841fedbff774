weft_weft_notifier_hnp_la_SOURCES = components/notifier/hnp/hnp.c \
	components/notifier/hnp/tally.c components/notifier/hnp/tally.h
weft_weft_notifier_hnp_la_LIBADD = libweft.la
