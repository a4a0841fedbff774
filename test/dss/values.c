/* Operations on values in memory. */
#include "test/dss/fixture.h"

#include <float.h>
#include <math.h>

static size_t size_of(const void *value, weft_type_t type)
{
    size_t size;
    assert_ok(weft_dss_size(dss, value, type, &size));
    return size;
}

START_TEST(sizes_are_those_in_memory)
{
    ck_assert_uint_eq(size_of(NULL, WEFT_TYPE_INT16), 2);
    ck_assert_uint_eq(size_of(NULL, WEFT_TYPE_NULL), 1);
    ck_assert_uint_eq(size_of(&(char *){"four"}, WEFT_TYPE_STRING), 5);
    ck_assert_uint_eq(size_of(&(char *){""}, WEFT_TYPE_STRING), 1);
    ck_assert_uint_eq(size_of(&(char *){NULL}, WEFT_TYPE_STRING), sizeof(char *));
    ck_assert_uint_eq(size_of(NULL, WEFT_TYPE_STRING), sizeof(char *));
    ck_assert_uint_eq(size_of(NULL, WEFT_TYPE_BYTES), sizeof(weft_bytes_t));
    ck_assert_uint_eq(size_of(&(weft_bytes_t){"abc", 3}, WEFT_TYPE_BYTES),
                      sizeof(weft_bytes_t) + 3);
    ck_assert_uint_eq(size_of(NULL, WEFT_TYPE_VALUE), sizeof(weft_value_t));
    ck_assert_uint_eq(size_of(&(weft_value_t){WEFT_TYPE_INT64, &(int64_t){1}}, WEFT_TYPE_VALUE),
                      sizeof(weft_value_t) + 8);
    ck_assert_uint_eq(size_of(&oslo, TYPE_STATION), sizeof oslo + sizeof "Oslo" + 12);
    assert_fails(weft_dss_size(dss, NULL, 999, &(size_t){0}), WEFT_ERR_NOT_FOUND, "999");
}
END_TEST

START_TEST(the_greater_first_value_gives_one)
{
#define GREATER(type, c_type, ...)                                                                 \
    do {                                                                                           \
        c_type pair[2] = {__VA_ARGS__};                                                            \
        ck_assert_int_eq(order_of(&pair[0], &pair[1], WEFT_TYPE_##type), 1);                       \
        ck_assert_int_eq(order_of(&pair[0], &pair[0], WEFT_TYPE_##type), 0);                       \
    } while (0)
    GREATER(INT8, int8_t, 1, -1);
    GREATER(INT64, int64_t, INT64_MAX, INT64_MIN);
    GREATER(UINT64, uint64_t, UINT64_MAX, 0);
    GREATER(BOOL, bool, true, false);
    GREATER(DOUBLE, double, NAN, INFINITY);
    GREATER(FLOAT, float, 0.5F, 0.25F);
    GREATER(NAME, weft_name_t, {2, 0}, {1, 9});
    GREATER(STRING, char *, "b", "ab");
    GREATER(STRING, char *, "", NULL);
    GREATER(BYTES, weft_bytes_t, {"\2\1", 2}, {"\1\2", 2});
    GREATER(BYTES, weft_bytes_t, {"\0\0", 2}, {"\xff", 1});
    GREATER(VALUE, weft_value_t, {WEFT_TYPE_INT, &(int){2}}, {WEFT_TYPE_INT, &(int){1}});

    int order = 5;
    weft_value_t unlike[] = {{WEFT_TYPE_INT, &order}, {WEFT_TYPE_UINT, &order}};
    assert_fails(weft_dss_compare(dss, unlike, unlike + 1, WEFT_TYPE_VALUE, &order), WEFT_ERR_TYPE,
                 "uint");
    ck_assert_int_eq(order, 5);
}
END_TEST

START_TEST(printing_gives_one_exact_line)
{
    assert_prints(&(char *){"a\"\n%s\xff"}, WEFT_TYPE_STRING, "\"a\\\"\\x0a%s\\xff\"");
    assert_prints(&(char *){NULL}, WEFT_TYPE_STRING, "NULL");
    assert_prints(&(weft_bytes_t){"\0\xab", 2}, WEFT_TYPE_BYTES, "<00ab>");
    assert_prints(&(double){0.1 + 0.2}, WEFT_TYPE_DOUBLE, "0.30000000000000004");
    assert_prints(&(float){0.1F}, WEFT_TYPE_FLOAT, "0.1");
    assert_prints(&(int64_t){INT64_MIN}, WEFT_TYPE_INT64, "-9223372036854775808");
    assert_prints(&(weft_name_t){3, WEFT_NAME_WILDCARD}, WEFT_TYPE_NAME, "3.*");
    assert_prints(&(weft_type_t){TYPE_STATION}, WEFT_TYPE_TYPE, "station");
    assert_prints(&(weft_value_t){TYPE_STATION, (void *)&oslo}, WEFT_TYPE_VALUE,
                  "{station {name: \"Oslo\", place: [59, -10], readings: [1, 2, 70000]}}");
}
END_TEST

START_TEST(a_copy_shares_nothing_and_release_empties_it)
{
    struct station copy;
    assert_ok(weft_dss_copy(dss, &copy, &oslo, 1, TYPE_STATION));
    ck_assert(copy.name != oslo.name && copy.readings != oslo.readings);
    ck_assert_int_eq(order_of(&copy, &oslo, TYPE_STATION), 0);
    copy.readings[2]++;
    ck_assert_int_eq(order_of(&copy, &oslo, TYPE_STATION), 1);
    assert_ok(weft_dss_release(dss, &copy, 1, TYPE_STATION));
    ck_assert(!copy.name && !copy.readings && !copy.reading_count);

    const struct station faulty = {.name = "Bergen", .reading_count = 1};
    assert_fails(weft_dss_copy(dss, &copy, &faulty, 1, TYPE_STATION), WEFT_ERR_ARGUMENT, "at NULL");
    ck_assert_ptr_null(copy.name);
}
END_TEST

START_TEST(a_value_that_holds_itself_is_an_error)
{
    weft_value_t loop = {WEFT_TYPE_VALUE, &loop};
    const weft_type_t type = WEFT_TYPE_VALUE;
    assert_fails(weft_dss_pack(buffer, &loop, 1, type), WEFT_ERR_LIMIT, "deep");
    assert_fails(weft_dss_copy(dss, &(weft_value_t){0}, &loop, 1, type), WEFT_ERR_LIMIT, "deep");
    assert_fails(weft_dss_compare(dss, &loop, &loop, type, &(int){0}), WEFT_ERR_LIMIT, "deep");
    assert_fails(weft_dss_size(dss, &loop, type, &(size_t){0}), WEFT_ERR_LIMIT, "deep");
    assert_fails(weft_dss_print(dss, &loop, type, &(char *){0}), WEFT_ERR_LIMIT, "deep");
}
END_TEST

START_TEST(a_tagged_value_is_set_once_and_got_by_type)
{
    weft_value_t value = {0};
    int number = 1;
    void *data = NULL;
    assert_ok(weft_value_set(&value, &number, WEFT_TYPE_INT));
    assert_fails(weft_value_set(&value, &number, WEFT_TYPE_INT), WEFT_ERR_EXISTS, "not empty");
    assert_fails(weft_value_get(&value, &data, WEFT_TYPE_UINT), WEFT_ERR_TYPE, "int, not uint");
    assert_ok(weft_value_get(&value, &data, WEFT_TYPE_INT));
    ck_assert_ptr_eq(data, &number);
}
END_TEST

/* The same sum in an int, where it cannot overflow. */
static void try_bytes(int a, weft_arith_t operation, int b, bool is_signed)
{
    int exact = operation == WEFT_ARITH_ADD   ? a + b
                : operation == WEFT_ARITH_SUB ? a - b
                : operation == WEFT_ARITH_MUL ? a * b
                : b                           ? a / b
                                              : INT16_MAX;
    int least = is_signed ? INT8_MIN : 0;
    bool fits = exact >= least && exact <= least + UINT8_MAX;
    uint8_t value = (uint8_t)a;
    weft_status_t status = weft_dss_arith(&value, operation, &(uint8_t){(uint8_t)b},
                                          is_signed ? WEFT_TYPE_INT8 : WEFT_TYPE_UINT8);
    if (status != (fits ? WEFT_OK : WEFT_ERR_ARITHMETIC) || value != (uint8_t)(fits ? exact : a))
        ck_abort_msg("operation %d on %d and %d gave %d and %d", operation, a, b, status, value);
}

START_TEST(arithmetic_on_every_pair_of_bytes_is_exact_or_refused)
{
    for (int a = 0; a <= UINT8_MAX; a++) {
        for (int b = 0; b <= UINT8_MAX; b++) {
            try_bytes(a, (weft_arith_t)_i, b, false);
            try_bytes(a + INT8_MIN, (weft_arith_t)_i, b + INT8_MIN, true);
        }
    }
}
END_TEST

START_TEST(arithmetic_stops_at_the_edges_of_wide_types)
{
#define REFUSED(type, c_type, a, operation, b, cause)                                              \
    do {                                                                                           \
        c_type pair[2] = {a, b};                                                                   \
        assert_fails(weft_dss_arith(pair, WEFT_ARITH_##operation, pair + 1, WEFT_TYPE_##type),     \
                     WEFT_ERR_ARITHMETIC, cause);                                                  \
        ck_assert(pair[0] == (a));                                                                 \
    } while (0)
    REFUSED(INT64, int64_t, INT64_MIN, DIV, -1, "does not fit int64");
    REFUSED(INT64, int64_t, INT64_MAX, ADD, 1, "does not fit");
    REFUSED(UINT64, uint64_t, UINT64_MAX, MUL, 2, "does not fit");
    REFUSED(INT32, int32_t, INT32_MIN, DIV, -1, "does not fit");
    REFUSED(FLOAT, float, FLT_MAX, MUL, 2, "does not fit");
    REFUSED(DOUBLE, double, DBL_MAX, ADD, DBL_MAX, "does not fit");
    REFUSED(DOUBLE, double, 1, DIV, 0, "division by zero");

    size_t size = 0;
    assert_fails(weft_dss_decrement(&size, WEFT_TYPE_SIZE), WEFT_ERR_ARITHMETIC, "does not fit");
    assert_ok(weft_dss_increment(&size, WEFT_TYPE_SIZE));
    ck_assert_uint_eq(size, 1);
    assert_fails(weft_dss_increment(&(bool){false}, WEFT_TYPE_BOOL), WEFT_ERR_UNSUPPORTED,
                 "not a number");
}
END_TEST

START_TEST(arithmetic_reaches_into_tagged_values)
{
    double real = 3;
    weft_value_t value = {WEFT_TYPE_DOUBLE, &real};
    weft_value_t two = {WEFT_TYPE_DOUBLE, &(double){2}};
    weft_value_t other = {WEFT_TYPE_INT, &(int){2}};
    assert_ok(weft_dss_arith(&value, WEFT_ARITH_DIV, &two, WEFT_TYPE_VALUE));
    assert_ok(weft_dss_decrement(&value, WEFT_TYPE_VALUE));
    assert_fails(weft_dss_arith(&value, WEFT_ARITH_ADD, &other, WEFT_TYPE_VALUE), WEFT_ERR_TYPE,
                 "the other int");
    ck_assert(real == 0.5);
}
END_TEST

void add_value_tests(TCase *tcase)
{
    tcase_add_test(tcase, sizes_are_those_in_memory);
    tcase_add_test(tcase, the_greater_first_value_gives_one);
    tcase_add_test(tcase, printing_gives_one_exact_line);
    tcase_add_test(tcase, a_copy_shares_nothing_and_release_empties_it);
    tcase_add_test(tcase, a_value_that_holds_itself_is_an_error);
    tcase_add_test(tcase, a_tagged_value_is_set_once_and_got_by_type);
    tcase_add_loop_test(tcase, arithmetic_on_every_pair_of_bytes_is_exact_or_refused,
                        WEFT_ARITH_ADD, WEFT_ARITH_DIV + 1);
    tcase_add_test(tcase, arithmetic_stops_at_the_edges_of_wide_types);
    tcase_add_test(tcase, arithmetic_reaches_into_tagged_values);
}
