weft_weft_notifier_syslog_la_SOURCES = components/notifier/syslog/syslog.c
weft_weft_notifier_syslog_la_LIBADD = libweft.la
