weft_weft_notifier_stderr_la_SOURCES = components/notifier/stderr/stderr.c
weft_weft_notifier_stderr_la_LIBADD = libweft.la
