AC_INIT([Weft], [0.2.0], [], [weft])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SYS_LARGEFILE
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
LT_INIT([dlopen disable-static])

# Intel's cores of the Skylake family decode slowly around a jump that crosses a 32-byte boundary.
WEFT_FIRST_FLAG([JUMP_CFLAGS],
  [-Wa,-mbranches-within-32B-boundaries -mbranches-within-32B-boundaries])

WEFT_REQUIRE([LIBEVENT], [libevent_core >= 2.1], [libevent-dev])
WEFT_REQUIRE([HWLOC], [hwloc >= 2.1], [libhwloc-dev])
WEFT_REQUIRE([LIBELF], [libelf], [libelf-dev])
WEFT_REQUIRE([SODIUM], [libsodium], [libsodium-dev])
WEFT_REQUIRE([JANSSON], [jansson], [libjansson-dev])
AC_LINK_IFELSE([AC_LANG_PROGRAM([], [[return !__builtin_thread_pointer();]])],
  [AC_DEFINE([HAVE_THREAD_POINTER])])
AC_CHECK_LIB([ltdl], [lt_dlopenadvise], [AC_SUBST([LTDL_LIBS], [-lltdl])],
  [AC_MSG_ERROR([Weft needs libltdl (Debian package libltdl-dev)])])
AC_SUBST([enable_static])
AC_SUBST([STATIC_LIBS], [$($PKG_CONFIG --static --libs libevent_core libelf libsodium)])
WEFT_OPTIONAL([check], [CHECK], [check], [check])

AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [keep assertions])])
AS_CASE([$enable_debug],
  [yes], [],
  [no | ""], [AC_SUBST([DEBUG_CPPFLAGS], [-DNDEBUG])],
  [AC_MSG_ERROR([--enable-debug takes no value, but was given $enable_debug])])

AC_ARG_ENABLE([static-components],
  [AS_HELP_STRING([--enable-static-components@<:@=LIST@:>@],
    [build components into the library: all, or those listed, as in boot_pmi1,conduit_shm])])

m4_include([build-aux/fragments.m4])

for weft_name in $(echo "$enable_static_components" | tr , ' '); do
  AS_CASE([" yes no $weft_components "], [*" $weft_name "*], [],
    [AC_MSG_ERROR([--enable-static-components: $weft_name is not one of$weft_components])])
done
AC_SUBST([weft_catalog])
AM_SUBST_NOTMAKE([weft_catalog])

AC_CONFIG_FILES([Makefile base/catalog.c])
AC_OUTPUT

cat <<END

Weft $PACKAGE_VERSION will be installed in $prefix, with these components:$weft_summary
Tests: ${weft_no_check:+no: }${weft_no_check:-yes}
END
