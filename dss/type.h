/* A type, built in or registered, and the operations on one of its values. */
#ifndef DSS_TYPE_H
#define DSS_TYPE_H

#include "dss/state.h"
#include "util/text.h"

struct type;

/*
 * For unpack and copy the result starts as zeros, and the caller releases it if they fail. The
 * plain types have only compare and print, as they move in bulk and own nothing.
 */
struct type_ops {
    weft_status_t (*pack)(weft_buffer_t *buffer, const struct type *type, const void *value);
    weft_status_t (*unpack)(weft_buffer_t *buffer, const struct type *type, void *value);
    weft_status_t (*copy)(weft_dss_t *dss, const struct type *type, void *to, const void *from);
    void (*release)(weft_dss_t *dss, const struct type *type, void *value);
    weft_status_t (*compare)(weft_dss_t *dss, const struct type *type, const void *a, const void *b,
                             int *order);
    /* Adds the bytes that the value owns. */
    weft_status_t (*owned)(weft_dss_t *dss, const struct type *type, const void *value,
                           size_t *size);
    weft_status_t (*print)(weft_dss_t *dss, const struct type *type, const void *value,
                           struct text *text);
};

struct type {
    weft_dss_shape_t shape;
    const char *name;
    const struct type_ops *ops;
};

struct field {
    char *name;
    const struct type *type;
    size_t offset;
    size_t count; /* 0 for a list */
    size_t count_offset;
};

struct user_type {
    struct type type; /* first, so that user_type() can cast from it */
    struct type_ops ops;
    weft_type_desc_t desc; /* only its callbacks are used */
    char *name;
    size_t field_count;
    struct field fields[];
};

static inline const struct user_type *user_type(const struct type *type)
{
    return (const struct user_type *)type;
}

static inline bool type_is_plain(const struct type *type)
{
    return type->shape.form < WEFT_FORM_STRING;
}

/* Element `index` of an array. As with strchr, it is constant if the array is. */
static inline void *type_at(const struct type *type, const void *values, size_t index)
{
    return (char *)values + index * type->shape.size;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define FAIL_TOO_DEEP()                                                                            \
    WEFT_FAIL(WEFT_ERR_LIMIT, "values are nested more than %d deep", WEFT_DSS_MAX_DEPTH)

#define FAIL_NO_DATA() WEFT_FAIL(WEFT_ERR_ARGUMENT, "a tagged value has a type, and NULL data")

/* registry.c */

extern const struct type builtin_types[BUILTIN_TYPES];

/* Returns NULL, and sets the last error, if the id is unknown or `dss` is NULL. */
const struct type *type_find_registered(weft_dss_t *dss, weft_type_t id);

static inline bool type_is_builtin(weft_type_t id)
{
    return id != WEFT_TYPE_UNDEF && id < BUILTIN_TYPES;
}

static inline const struct type *type_find(weft_dss_t *dss, weft_type_t id)
{
    return LIKELY(type_is_builtin(id)) ? &builtin_types[id] : type_find_registered(dss, id);
}

/* The type's name; or for an unknown id "type N", which is written in `room`. */
#define TYPE_LABEL_SIZE 16
const char *type_label(weft_dss_t *dss, weft_type_t id, char room[TYPE_LABEL_SIZE]);

void registry_fini(weft_dss_t *dss);

/* The operations of each family of types, from plain.c, blobs.c, tagged.c and fields.c. */

extern const struct type_ops plain_ops;
extern const struct type_ops blob_ops;
extern const struct type_ops tagged_ops;
extern const struct type_ops fields_ops;

double plain_real(const struct type *type, const void *value); /* a float or a double */
weft_status_t blob_make_string(weft_view_t view, void *value);
void blob_print(weft_dss_form_t form, weft_view_t view, struct text *text);

/* Fills in the operations from the callbacks, the fields, or the defaults, in that order. */
void callbacks_bind(struct user_type *type);

/* values.c: a type's operations on whole arrays, with the depth of nesting checked. */

/* `to` starts as zeros, and the caller releases it if this fails. */
weft_status_t values_copy(weft_dss_t *dss, const struct type *type, void *to, const void *from,
                          size_t count);
/* Makes a new array, or NULL for none. */
weft_status_t values_clone(weft_dss_t *dss, const struct type *type, void **to, const void *from,
                           size_t count);
void values_release(weft_dss_t *dss, const struct type *type, void *values, size_t count);
weft_status_t values_compare(weft_dss_t *dss, const struct type *type, const void *a, const void *b,
                             size_t count, int *order);
weft_status_t values_owned(weft_dss_t *dss, const struct type *type, const void *values,
                           size_t count, size_t *size);
/* Separated by commas. */
weft_status_t values_print(weft_dss_t *dss, const struct type *type, const void *values,
                           size_t count, struct text *text);

#endif
