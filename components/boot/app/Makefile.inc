weft_weft_boot_app_la_SOURCES = components/boot/app/app.c
weft_weft_boot_app_la_LIBADD = libweft.la
