AC_ARG_VAR([MPI_MODULE], [the pkg-config name of MPI (default: ompi-c, or else mpich)])
AS_IF([test -z "$MPI_MODULE"],
  [weft_mpi_path=$PKG_CONFIG_PATH
   AS_CASE([$with_mpi], [/*], [weft_mpi_path="$with_mpi/lib/pkgconfig $with_mpi/lib64/pkgconfig"])
   MPI_MODULE=ompi-c
   $PKG_CONFIG --exists ompi-c || ! $PKG_CONFIG --exists mpich || MPI_MODULE=mpich
   dnl What the user points at beats what the system has.
   for weft_folder in `echo "$weft_mpi_path" | tr : ' '`; do
     test ! -f "$weft_folder/ompi-c.pc" || { MPI_MODULE=ompi-c; break; }
     test ! -f "$weft_folder/mpich.pc" || { MPI_MODULE=mpich; break; }
   done])
WEFT_OPTIONAL([mpi], [MPI], [$MPI_MODULE], [libopenmpi-dev])
weft_skip_conduit_mpi=$weft_no_mpi
