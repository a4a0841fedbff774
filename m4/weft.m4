dnl WEFT_REQUIRE(VARIABLE, pkg-config module, Debian package)
AC_DEFUN([WEFT_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([Weft needs $2 (Debian package $3)])])])

dnl WEFT_OPTIONAL(name, VARIABLE, pkg-config module, Debian package)
dnl Adds --with-name. Leaves weft_no_name empty if the library is there, or else says why not.
AC_DEFUN([WEFT_OPTIONAL],
  [AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [use $1 (default: if it is found)])])
   AS_CASE([$with_$1],
     [no], [weft_no_$1="--without-$1 was given"],
     [yes|""], [],
     [PKG_CONFIG_PATH="$with_$1/lib/pkgconfig:$with_$1/lib64/pkgconfig:$PKG_CONFIG_PATH"
      export PKG_CONFIG_PATH])
   AS_IF([test "x$with_$1" != xno],
     [PKG_CHECK_MODULES([$2], [$3], [weft_no_$1=],
        [weft_no_$1="$3 was not found (Debian package $4)"
         AS_IF([test -n "$with_$1"], [AC_MSG_ERROR([--with-$1: $weft_no_$1])])])])
   AM_CONDITIONAL([HAVE_$2], [test -z "$weft_no_$1"])])

dnl WEFT_COMPONENT(framework, name)
dnl Builds the component, unless its configure.m4 gave a reason in weft_skip_framework_name.
dnl The reason becomes a C string, so it holds no quote or backslash.
AC_DEFUN([WEFT_COMPONENT],
  [weft_state=yes
   AS_CASE([,$enable_static_components,],
     [*,$1_$2,*], [AS_IF([test -n "$weft_skip_$1_$2"],
        [AC_MSG_ERROR([--enable-static-components: $1_$2 cannot be built: $weft_skip_$1_$2])])
      weft_state="built in"],
     [,yes,], [weft_state="built in"])
   AS_IF([test -n "$weft_skip_$1_$2"], [weft_state="no: $weft_skip_$1_$2"])
   AM_CONDITIONAL([BUILD_$1_$2], [test "$weft_state" = yes])
   AM_CONDITIONAL([BUILTIN_$1_$2], [test "$weft_state" = "built in"])
   AS_IF([test "$weft_state" = "built in"],
     [weft_catalog="$weft_catalog BUILTIN($1, $2)"],
     [weft_catalog="$weft_catalog SEPARATE($1, $2, \"$weft_skip_$1_$2\")"])
   weft_components="$weft_components $1_$2"
   weft_summary="$weft_summary
$(printf '  %-9s %-9s %s' $1 $2 "$weft_state")"])

dnl WEFT_FIRST_FLAG(VARIABLE, FLAGS)
dnl Substitutes the first of FLAGS that the compiler takes without a warning, or nothing.
AC_DEFUN([WEFT_FIRST_FLAG], [
  weft_cflags=$CFLAGS
  for weft_flag in $2 ""; do
    CFLAGS="$weft_cflags -Werror $weft_flag"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [break])
  done
  CFLAGS=$weft_cflags
  AC_SUBST([$1], [$weft_flag])])
