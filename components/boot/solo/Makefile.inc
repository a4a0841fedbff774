weft_weft_boot_solo_la_SOURCES = components/boot/solo/solo.c
weft_weft_boot_solo_la_LIBADD = libweft.la
