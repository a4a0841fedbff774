/* weft-check, whose cases are the seeded properties, on our encodings and on a third party's. */
#include "test/dss/fixture.h"

static const char *const encodings[] = {"portable", "msgpack"};

START_TEST(each_encoding_conforms)
{
    struct result result = run("weft-check dss %s", encodings[_i]);
    assert_status(result, 0);
    assert_has(result.out, " passed, 0 skipped");
}
END_TEST

START_TEST(each_encoding_serves_the_benchmarks)
{
    static const char *const tests[] = {"dss-record", "dss-record-copy", "dss-array --size 1000"};
    for (size_t i = 0; i < COUNT(tests); i++) {
        struct result result =
            run("weft-bench %s --iters 100 --json --mca dss %s", tests[i], encodings[_i]);
        assert_status(result, 0);
        assert_has(result.out, encodings[_i]);
    }
}
END_TEST

/* The Makefile is for an installed Weft, so it is told where the build tree has things. */
static struct result check_new_component(const char *edit)
{
    assert_status(run("weft-info --new-component dss mine && sed -i '%s' mine/mine.c", edit), 0);
    return run("MAKEFLAGS= make -C mine check WEFT_INCLUDEDIR=\"$SOURCE/include\" "
               "WEFT_LIBDIR=\"$BUILD/.libs\" WEFT_BINDIR=\"$BUILD/tools\"");
}

START_TEST(the_template_conforms)
{
    struct result result = check_new_component("");
    assert_status(result, 0);
    assert_has(result.out, "dss mine: ");
    assert_has(result.out, " passed, 0 skipped");
}
END_TEST

/* Each of these prints a line when it first moves a number, and a string. */
static const char shortcuts[] =
    "#include <stdio.h>\n"
    "static bool moved(int get, bool view) {\n"
    "    static bool seen[2][2];\n"
    "    if (!seen[get][view])\n"
    "        printf(\"%s %s\\n\", get ? \"got\" : \"put\", view ? \"a view\" : \"a number\");\n"
    "    return seen[get][view] = true;\n"
    "}\n"
    "static bool put_one(weft_dss_writer_t *out, const weft_dss_shape_t *shape, const void *one) "
    "{\n"
    "    const weft_view_t *view = shape->form >= WEFT_FORM_STRING ? one : NULL;\n"
    "    return (size_t)(out->end - out->at) > 64 + (view ? view->size : 0) &&\n"
    "           !put_item(out, shape, one, 1) && !(view && put_view(out, shape->form, *view)) &&\n"
    "           moved(0, view);\n"
    "}\n"
    "static bool get_one(weft_dss_reader_t *in, const weft_dss_shape_t *shape, void *one) {\n"
    "    weft_dss_reader_t ahead = *in;\n"
    "    weft_type_t type = shape->type;\n"
    "    bool view = shape->form >= WEFT_FORM_STRING;\n"
    "    uint64_t count;\n"
    "    if (get_head(&ahead, &type, &count) || type != shape->type || count != 1 ||\n"
    "        (view ? get_view(&ahead, shape->form, one) : get_values(&ahead, shape, one, 1)))\n"
    "        return false;\n"
    "    *in = ahead;\n"
    "    return moved(1, view);\n"
    "}\n"
    "static const weft_dss_ops_t ops = {.put_one = put_one, .get_one = get_one,\n";

START_TEST(an_encoding_with_shortcuts_conforms)
{
    write_file("shortcuts", shortcuts);
    struct result result =
        check_new_component("/^static const weft_dss_ops_t ops/{r shortcuts\nd}");
    assert_status(result, 0);
    assert_has(result.out, "put a number");
    assert_has(result.out, "got a number");
    assert_has(result.out, "put a view");
    assert_has(result.out, "got a view");
}
END_TEST

/* The template's lengths take one byte only up to 126, which is less than portable's do. */
static const char layout[] =
    "static bool layout(const weft_dss_mode_t *mode, const weft_dss_shape_t *shape,\n"
    "                   weft_dss_layout_t *it) {\n"
    "    if (mode->described)\n"
    "        it->head[it->head_size++] = (uint8_t)shape->type;\n"
    "    it->head[it->head_size++] = 1;\n"
    "    it->length_base = BASE;\n"
    "    it->max_length = 126;\n"
    "    return shape->form == WEFT_FORM_STRING;\n"
    "}\n"
    "static const weft_dss_ops_t ops = {.layout = layout,\n";

START_TEST(a_layout_conforms_only_if_it_is_the_encodings)
{
    bool right = _i == 1;
    write_file("layout", layout);
    assert_status(run("sed -i s/BASE/%d/ layout", _i), 0);
    assert_status(check_new_component("/^static const weft_dss_ops_t ops/{r layout\nd}"),
                  right ? 0 : 2);
}
END_TEST

START_TEST(the_suite_catches_a_faulty_encoding)
{
    static const char *const faults[][2] = {
        {"s/bits << 1 ^ -(bits >> 63)/bits << 1/", "FAILED types"},
        {"s/values != NULL, NULL, count/values != NULL, values, count/", "of its output"},
    };
    struct result result = check_new_component(faults[_i][0]);
    assert_status(result, 2);
    assert_has(result.err, faults[_i][1]);
}
END_TEST

void add_component_tests(TCase *tcase, bool msgpack)
{
    tcase_add_loop_test(tcase, each_encoding_conforms, 0, msgpack ? 2 : 1);
    tcase_add_loop_test(tcase, each_encoding_serves_the_benchmarks, 0, msgpack ? 2 : 1);
    tcase_add_test(tcase, the_template_conforms);
    tcase_add_test(tcase, an_encoding_with_shortcuts_conforms);
    tcase_add_loop_test(tcase, a_layout_conforms_only_if_it_is_the_encodings, 0, 2);
    tcase_add_loop_test(tcase, the_suite_catches_a_faulty_encoding, 0, 2);
}
