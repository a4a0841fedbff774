/* The bytes of each encoding. Files in golden/ are never changed: saved buffers are like them. */
#include "test/dss/fixture.h"

#include <endian.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/types.h>

#define PYTHON "/usr/bin/python3 -B"
#define MAX_FILE_SIZE 4096

static const char *const kinds[] = {"non-described", "described"};

typedef void item_fn(const void *values, size_t count, weft_type_t type);

/* Every type. exchange.py has the same items. */
static void each_item(item_fn *visit)
{
#define ITEM(type, c_type, ...)                                                                    \
    visit((c_type[]){__VA_ARGS__}, COUNT(((c_type[]){__VA_ARGS__})), WEFT_TYPE_##type)
    char text[255] = "";
    memset(text, 'x', sizeof text - 1);
    uint16_t many[255];
    for (size_t i = 0; i < COUNT(many); i++)
        many[i] = (uint16_t)(i * 251 + 1);
    weft_buffer_t *nested[] = {NULL, new_buffer(), new_buffer()};
    assert_ok(WEFT_PACK(nested[2], (uint8_t)7));

    ITEM(BYTE, unsigned char, 0, 0x7F, 0xFF);
    ITEM(BOOL, bool, true, false);
    ITEM(STRING, char *, "hello", "", NULL, "na\xc3\xafve", "\xff\xfe");
    ITEM(STRING, char *, text + 1);
    ITEM(STRING, char *, text);
    ITEM(SIZE, size_t, 0, 4000000000);
    ITEM(PID, pid_t, 4242);
    ITEM(INT, int, -2, INT_MAX);
    ITEM(INT8, int8_t, INT8_MIN, INT8_MAX);
    ITEM(INT16, int16_t, INT16_MIN, 0x0102);
    ITEM(INT32, int32_t, INT32_MIN, 0x01020304);
    ITEM(INT64, int64_t, INT64_MIN, 0x0102030405060708);
    ITEM(UINT, unsigned, UINT_MAX);
    ITEM(UINT8, uint8_t, UINT8_MAX);
    visit(many, COUNT(many), WEFT_TYPE_UINT16);
    visit(NULL, 0, WEFT_TYPE_UINT32);
    ITEM(UINT64, uint64_t, UINT64_MAX, 1);
    ITEM(BYTES, weft_bytes_t, {"\1\0\2", 3}, {NULL, 0});
    ITEM(TYPE, weft_type_t, WEFT_TYPE_INT32, TYPE_STATION);
    ITEM(NULL, char, 0, 'x');
    ITEM(VALUE, weft_value_t, {WEFT_TYPE_INT32, &(int32_t){7}}, {0}, {TYPE_STATION, (void *)&oslo});
    ITEM(FLOAT, float, 1.5F, -0.0F, INFINITY);
    ITEM(DOUBLE, double, 0.1, -1e300);
    ITEM(NAME, weft_name_t, {0x01020304, 5}, {7, WEFT_NAME_WILDCARD});
    visit(nested, COUNT(nested), WEFT_TYPE_BUFFER);
    ITEM(LONG, long, -70000);
    ITEM(ULONG, unsigned long, 70000);
    visit(&oslo, 1, TYPE_STATION);
    assert_ok(weft_dss_release(dss, nested, COUNT(nested), WEFT_TYPE_BUFFER));
#undef ITEM
}

static void pack_item(const void *values, size_t count, weft_type_t type)
{
    assert_ok(weft_dss_pack(buffer, values, count, type));
}

static void expect_item(const void *values, size_t count, weft_type_t type)
{
    size_t size;
    assert_ok(weft_dss_size(dss, NULL, type, &size));
    char *found = calloc(count + 1, size);
    size_t room = count + 1;
    assert_ok(weft_dss_unpack(buffer, found, &room, type));
    ck_assert_uint_eq(room, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(order_of(found + i * size, (const char *)values + i * size, type) == 0,
                      "value %zu of %s differs", i, weft_dss_type_name(dss, type));
    assert_ok(weft_dss_release(dss, found, count, type));
    free(found);
}

static void pack_all(const char *encoding, int kind)
{
    assert_ok(weft_buffer_set_encoding(buffer, encoding));
    assert_ok(weft_buffer_set_kind(buffer, (weft_buffer_kind_t)kind));
    each_item(pack_item);
}

static void expect_all(const char *encoding, int kind)
{
    ck_assert_str_eq(weft_buffer_encoding(buffer), encoding);
    ck_assert_int_eq(weft_buffer_kind(buffer), kind);
    each_item(expect_item);
    ck_assert_uint_eq(weft_buffer_unread(buffer), 0);
}

static void load_file(const char *path)
{
    char bytes[MAX_FILE_SIZE];
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot read %s", path);
    assert_ok(weft_buffer_load_copy(buffer, bytes, fread(bytes, 1, sizeof bytes, file)));
    fclose(file);
}

static void save_file(const char *path)
{
    weft_view_t bytes = bytes_of(buffer);
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    ck_assert_int_eq(fclose(file), 0);
}

static const char *golden(const char *encoding, int kind, const char *suffix)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/test/dss/golden/%s-1-%s%s", getenv("SOURCE"), encoding,
             kinds[kind], suffix);
    return path;
}

START_TEST(portable_writes_the_golden_bytes)
{
    pack_all("portable", _i);
    save_file("ours");
    assert_status(run("cmp ours '%s'", golden("portable", _i, sizeof(long) == 8 ? "-64" : "-32")),
                  0);
}
END_TEST

START_TEST(portable_reads_what_any_platform_wrote)
{
    load_file(golden("portable", _i % 2, _i / 2 ? "-64" : "-32"));
    expect_all("portable", _i % 2);
}
END_TEST

START_TEST(the_manuals_example_holds)
{
    assert_ok(WEFT_PACK(buffer, (uint32_t)258));
    assert_ok(weft_dss_pack(buffer, (char *[]){"hi", NULL}, 2, WEFT_TYPE_STRING));
    assert_ok(weft_dss_pack(buffer, &(int){-2}, 1, WEFT_TYPE_INT));
    assert_ok(
        weft_dss_pack(buffer, &(weft_value_t){WEFT_TYPE_BOOL, &(bool){true}}, 1, WEFT_TYPE_VALUE));
    assert_bytes(PORTABLE_HEADER "01  0e 01 00000102  03 02 03 68 69 00  06 01 04 fffffffe"
                                 "13 01 00000001 02 01 01");
}
END_TEST

static void assert_ends_big_endian(const uint8_t *source, size_t size, size_t width)
{
    weft_view_t bytes = bytes_of(buffer);
    const uint8_t *wire = (const uint8_t *)bytes.data + bytes.size - size;
    size_t flip = BYTE_ORDER == LITTLE_ENDIAN ? width - 1 : 0;
    for (size_t i = 0; i < size; i++)
        if (wire[i] != source[i ^ flip])
            ck_abort_msg("byte %zu of %zu is wrong, in words of %zu", i, size, width);
}

static void assert_big_endian(const uint8_t *source, size_t size, size_t width, weft_type_t type)
{
    uint64_t back[64];
    size_t count = size / width;
    assert_ok(weft_buffer_reset(buffer));
    assert_ok(weft_dss_pack(buffer, source, count, type));
    assert_ends_big_endian(source, size, width);
    assert_ok(weft_dss_unpack(buffer, back, &count, type));
    ck_assert_mem_eq(back, source, size);
}

/* A new buffer has no room, so its first item takes no shortcut. */
START_TEST(a_string_of_any_length_is_the_same_by_a_shortcut)
{
    char text[300] = "";
    assert_ok(weft_buffer_set_kind(buffer, _i ? WEFT_BUFFER_DESCRIBED : WEFT_BUFFER_NON_DESCRIBED));
    for (size_t length = 0; length < sizeof text - 1; text[length++] = 'x') {
        void *plain;
        size_t plain_size;
        assert_ok(WEFT_PACK(buffer, (const char *)text));
        assert_ok(weft_buffer_unload(buffer, &plain, &plain_size));
        assert_ok(weft_dss_pack(buffer, text, sizeof text, WEFT_TYPE_BYTE)); /* makes room */
        assert_ok(weft_buffer_reset(buffer));
        assert_ok(WEFT_PACK(buffer, (const char *)text));
        weft_view_t view;
        assert_ok(weft_dss_unpack_view(buffer, &view, NULL, WEFT_TYPE_STRING));
        ck_assert(view.size == length && memcmp(view.data, text, length) == 0);
        void *quick;
        size_t quick_size;
        assert_ok(weft_buffer_unload(buffer, &quick, &quick_size));
        ck_assert(quick_size == plain_size && memcmp(quick, plain, plain_size) == 0);
        free(plain);
        free(quick);
    }
}
END_TEST

/* A round trip alone would not see a swap that is wrong in the same way twice. */
START_TEST(every_instruction_set_swaps_every_length)
{
    static const char *const sets[] = {"auto", "none", "ssse3", "avx2", "avx512"};
#if defined(__x86_64__) || defined(__i386__)
    const char *flag = strcmp(sets[_i], "avx512") == 0 ? "avx512vbmi" : sets[_i];
    bool lacking = _i > 1 && run("grep -qw %s /proc/cpuinfo", flag).status != 0;
#else
    bool lacking = _i > 1; /* under an emulator, /proc/cpuinfo is the host's */
#endif
    if (lacking) {
        struct result refusal = run("weft-check --mca dss_portable_simd %s dss portable", sets[_i]);
        assert_status(refusal, 1);
        assert_has(refusal.err, "that this processor lacks");
        return;
    }
    char setting[64];
    snprintf(setting, sizeof setting, "dss_portable_simd=%s", sets[_i]);
    restart(setting, 0);
    uint64_t source[64];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(source); i++)
        source[i] = next_random(&seed);
    static const weft_type_t types[] = {WEFT_TYPE_UINT16, WEFT_TYPE_UINT32, WEFT_TYPE_UINT64};
    for (size_t t = 0, width = 2; t < COUNT(types); t++, width *= 2)
        for (size_t size = 0; size <= sizeof source; size += width)
            assert_big_endian((const uint8_t *)source, size, width, types[t]);
}
END_TEST

/* Past 16 MiB, stores go in aligned blocks, wherever the words start. */
START_TEST(huge_arrays_are_swapped_at_any_alignment)
{
    static const weft_type_t types[] = {WEFT_TYPE_UINT16, WEFT_TYPE_UINT32, WEFT_TYPE_UINT64};
    size_t width = (size_t)2 << _i;
    size_t room = ((size_t)16 << 20) + 2048;
    uint64_t *source = malloc(room);
    uint8_t *found = malloc(room + 64);
    uint64_t seed = 1;
    for (size_t i = 0; i < room / sizeof *source; i++)
        source[i] = next_random(&seed);
    restart("dss=portable", 0);
    for (size_t shift = 0; shift < 64; shift += 9) {
        size_t count = room / width - next_random(&seed) % (2048 / width);
        uint8_t *words = found + shift / width * width;
        assert_ok(weft_buffer_reset(buffer));
        assert_ok(weft_dss_pack(buffer, source, shift, WEFT_TYPE_UINT8));
        assert_ok(weft_dss_pack(buffer, source, count, types[_i]));
        assert_ends_big_endian((const uint8_t *)source, count * width, width);
        assert_ok(weft_dss_unpack(buffer, found, &(size_t){shift}, WEFT_TYPE_UINT8));
        assert_ok(weft_dss_unpack(buffer, words, &count, types[_i]));
        ck_assert(memcmp(words, source, count * width) == 0);
    }
    free(source);
    free(found);
}
END_TEST

START_TEST(msgpack_reads_the_golden_bytes)
{
    load_file(golden("msgpack", _i, ""));
    expect_all("msgpack", _i);
}
END_TEST

/* Other languages write [0.5, 2] like this, whatever the reader's type. */
START_TEST(msgpack_gives_any_exact_number_as_a_float)
{
    float found[2];
    assert_ok(load_hex(MSGPACK_HEADER "01 92 14 92 cb 3fe0000000000000 02"));
    assert_ok(weft_dss_unpack(buffer, found, &(size_t){2}, WEFT_TYPE_FLOAT));
    ck_assert(found[0] == 0.5F && found[1] == 2);
}
END_TEST

START_TEST(python_reads_and_writes_msgpack)
{
    pack_all("msgpack", _i);
    save_file("ours");
    assert_status(run(PYTHON " \"$SOURCE/test/dss/exchange.py\" check %d ours", _i), 0);
    assert_status(run(PYTHON " \"$SOURCE/test/dss/exchange.py\" write %d theirs", _i), 0);
    load_file("theirs");
    expect_all("msgpack", _i);
}
END_TEST

START_TEST(a_reader_takes_any_encoding_whatever_it_writes)
{
    restart("dss=msgpack", 0);
    ck_assert_str_eq(weft_buffer_encoding(buffer), "msgpack");
    assert_ok(load_hex(PORTABLE_HEADER "01 0c 01 07"));
    uint8_t number = 0;
    assert_ok(WEFT_UNPACK(buffer, &number));
    ck_assert_uint_eq(number, 7);

    restart("dss=^msgpack", 0);
    assert_ok(load_hex(MSGPACK_HEADER "01 92 0c 91 08"));
    assert_ok(WEFT_UNPACK(buffer, &number));
    ck_assert_uint_eq(number, 8);
}
END_TEST

static bool python_has_msgpack(void)
{
    /* run() is for use inside tests. */
    if (system(PYTHON " -c 'import msgpack' 2>/dev/null") == 0) // NOLINT(cert-env33-c)
        return true;
    fputs("skipping the exchange with Python (Debian package python3-msgpack)\n", stderr);
    return false;
}

void add_format_tests(TCase *tcase, bool msgpack)
{
    tcase_add_loop_test(tcase, portable_writes_the_golden_bytes, 0, 2);
    tcase_add_loop_test(tcase, portable_reads_what_any_platform_wrote, 0, 4);
    tcase_add_test(tcase, the_manuals_example_holds);
    tcase_add_loop_test(tcase, a_string_of_any_length_is_the_same_by_a_shortcut, 0, 2);
    tcase_add_loop_test(tcase, every_instruction_set_swaps_every_length, 0, 5);
    tcase_add_loop_test(tcase, huge_arrays_are_swapped_at_any_alignment, 0, 3);
    if (!msgpack)
        return;
    tcase_add_loop_test(tcase, msgpack_reads_the_golden_bytes, 0, 2);
    tcase_add_test(tcase, msgpack_gives_any_exact_number_as_a_float);
    tcase_add_test(tcase, a_reader_takes_any_encoding_whatever_it_writes);
    if (python_has_msgpack())
        tcase_add_loop_test(tcase, python_reads_and_writes_msgpack, 0, 2);
}
