/* Parts of the commands that the tests of the rdma conduit run. */
#ifndef TEST_FABRIC_COMMANDS_H
#define TEST_FABRIC_COMMANDS_H

#define ISOLATED "$SOURCE/test/support/isolated "
#define HOSTS "$SOURCE/test/support/hosts "
#define PICKY "LD_LIBRARY_PATH=$BUILD/test/fabric/.libs "
#define RUN "weft-run --timeout 120 "
#define FAULTS " --mca conduit rdma $BUILD/test/fabric/faults "
#define PACER " $BUILD/test/fabric/pacer "
#define FINISHED "finished\nfinished\n" /* what two of its ranks print if none is lost */
#define SERVED " weft-check conduit rdma --case served"
#define VERBOSE " --mca conduit_base_verbose 1"

/* Follows ISOLATED or HOSTS: what the rest of the command finds in /sys/class, and in /dev/shm. */
#define WITH(setup) "sh -c '" setup " && exec \"$@\"' - "
#define NO_DEVICE WITH("mount -t tmpfs none /sys/class")
#define A_DEVICE WITH("mount -t tmpfs none /sys/class && mkdir -p /sys/class/infiniband/picky0")
#define OWN_SHM WITH("mount -t tmpfs none /dev/shm")

#endif
