/*
 * Results, the sentence that explains a failure, and the version.
 *
 * These rules hold for the whole interface.
 *
 * Arguments. A pointer, `user` aside, may be NULL only where its comment says so or its size is 0.
 * A flag that a call does not know is WEFT_ERR_ARGUMENT. The pointer that a callback is given back
 * is `user`, and comes last; or `self`, and comes first. A call that makes an object stores it
 * through its last argument, or through its first if the object is made from options.
 *
 * Ownership. Memory passed in is the caller's again on return, unless the comment says otherwise.
 * What a call takes over is passed through a pointer to the caller's pointer, which it clears.
 *
 * Growth. An enum may gain values. A struct keeps its layout, unless it starts with `struct_size`
 * or is a weft_param_t or weft_field_t: those may gain fields at their end, for which zero means
 * the old behaviour. Before giving one to Weft, zero it and set struct_size to its sizeof. A
 * library that is too old for a field refuses options that set it (WEFT_ERR_UNSUPPORTED), gives 0
 * for it in results, and ignores it in a component's tables. In a struct that Weft made, use no
 * field past its struct_size.
 */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of these headers. */
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0

#define WEFT_API __attribute__((visibility("default")))
#define WEFT_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

#ifdef __cplusplus
#define WEFT_BEGIN_DECLS extern "C" {
#define WEFT_END_DECLS }
#else
#define WEFT_BEGIN_DECLS
#define WEFT_END_DECLS
#endif

WEFT_BEGIN_DECLS

/* Zero or negative. A call that fails leaves its outputs alone, unless it says otherwise. */
typedef enum weft_status {
    WEFT_OK = 0,
    WEFT_ERR_ARGUMENT = -1,     /* an argument is not one that the call accepts */
    WEFT_ERR_NO_MEMORY = -2,    /* an allocation failed */
    WEFT_ERR_SYSTEM = -3,       /* the kernel, a library or the launcher refused */
    WEFT_ERR_AGAIN = -4,        /* nothing was done; make progress and call again */
    WEFT_ERR_TIMEOUT = -5,      /* the time allowed has passed */
    WEFT_ERR_IN_CALLBACK = -6,  /* the call would wait, which a callback may not */
    WEFT_ERR_PEER_LOST = -7,    /* a process that the call needs is gone */
    WEFT_ERR_UNREACHABLE = -8,  /* no transport or route leads there */
    WEFT_ERR_NOT_FOUND = -9,    /* nothing has that name */
    WEFT_ERR_EXISTS = -10,      /* the name or place is taken */
    WEFT_ERR_UNSUPPORTED = -11, /* the object cannot do that */
    WEFT_ERR_STATE = -12,       /* the call is not allowed now */
    WEFT_ERR_LIMIT = -13,       /* past a stated limit */
    WEFT_ERR_RANGE = -14,       /* outside a segment, or a value that does not fit its type */
    WEFT_ERR_SETTING = -15,     /* a parameter or parameter file is wrong */
    WEFT_ERR_COMPONENT = -16,   /* a component cannot be used, or none can */
    WEFT_ERR_DECLINED = -17,    /* from a component's open: it does not apply here */
    WEFT_ERR_MALFORMED = -18,   /* data or text that breaks its format */
    WEFT_ERR_REFUSED = -19,     /* the other side turned it down */
    WEFT_ERR_CANCELLED = -20,   /* withdrawn before it finished */
    WEFT_ERR_TYPE = -21,        /* not the type that was asked for */
    WEFT_ERR_TOO_SMALL = -22,   /* the room given does not hold the result */
    WEFT_ERR_END = -23,         /* no data is left */
    WEFT_ERR_ARITHMETIC = -24,  /* overflow, or division by zero */
    WEFT_ERR_REVOKED = -25      /* a member has revoked the team */
} weft_status_t;

/* A timeout that never ends. Any negative timeout means the same. */
#define WEFT_FOREVER (-1)

/* The constant's name, such as "WEFT_ERR_AGAIN". Never NULL. */
WEFT_API const char *weft_status_name(weft_status_t status);

/* The cause of this thread's last failure. Never NULL; valid until the thread's next call. */
WEFT_API const char *weft_last_error(void);

/* The running library's version, "major.minor.patch". */
WEFT_API const char *weft_version(void);

/*
 * Set this thread's last error: for components, and for callbacks that return a status. Arguments
 * may point into weft_last_error(). The last two add the meaning of errno or `errnum`, and the
 * limit that causes it where there is one. All keep errno. Text past 4,095 bytes is cut.
 */
WEFT_API void weft_error_format(const char *format, ...) WEFT_PRINTF(1);
WEFT_API void weft_error_set(const char *text);
WEFT_API void weft_error_system(const char *format, ...) WEFT_PRINTF(1);
WEFT_API void weft_error_system_text(const char *text, int errnum);

/* Describe a fault and yield its status: return WEFT_FAIL(WEFT_ERR_LIMIT, "%d is too many", n); */
#define WEFT_FAIL(status, ...) (weft_error_format(__VA_ARGS__), (status))
#define WEFT_FAIL_SYSTEM(...) (weft_error_system(__VA_ARGS__), WEFT_ERR_SYSTEM)
#define WEFT_FAIL_MEMORY(what) WEFT_FAIL(WEFT_ERR_NO_MEMORY, "out of memory for %s", what)

WEFT_END_DECLS

#endif
