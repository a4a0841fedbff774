WEFT_OPTIONAL([libfabric], [LIBFABRIC], [libfabric >= 1.11], [libfabric-dev])
weft_skip_conduit_rdma=$weft_no_libfabric
dnl The component loads libfabric itself (see library.c), so it needs only to know where.
AS_IF([test -z "$weft_no_libfabric"],
  [PKG_CHECK_VAR([LIBFABRIC_LIBDIR], [libfabric], [libdir])
   for weft_flag in `$PKG_CONFIG --libs-only-L libfabric`; do
     LIBFABRIC_RPATH="$LIBFABRIC_RPATH -Wl,-rpath,${weft_flag#-L}"
   done])
AC_SUBST([LIBFABRIC_RPATH])
