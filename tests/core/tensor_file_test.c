#include <sys/stat.h>

#include "core/formats/tensor_file.h"
#include "tests/support/needs.h"
#include "tests/support/tensor_files.h"

static const uint16_t halves[] = {0x3c00, 0x4000, 0x4200, 0xc400}; // 1, 2, 3, -4

static const char *npy(const char *type, const char *order, const char *shape) {
    return write_npy(
        "t.npy",
        format("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", type, order, shape), halves,
        sizeof halves);
}

static const char *safetensors(const char *second) {
    return write_safetensors("t.safetensors",
                             format("{`__metadata__`: {}, `q`: {`dtype`: `F16`, `shape`: [1], "
                                    "`data_offsets`: [0, 2]}, `k`: %s}",
                                    second),
                             halves, sizeof halves);
}

static void expect_values(const char *path, const char *key, const float expected[5]) {
    TensorFile file;
    Error error;
    float values[5];
    expect(tensor_file_open(&file, path, key, &error), "%s", error.message);
    tensor_file_convert(&file, TYPE_F32, values, &(Extent){{5}, 1});
    tensor_file_close(&file);
    assert_memory_equal(values, expected, sizeof values);
}

static void expect_fault(const char *path, const char *key, const char *cause) {
    TensorFile file;
    Error error;
    assert_false(tensor_file_open(&file, path, key, &error));
    expect_text(error.message, path);
    expect_text(error.message, cause);
}

TEST(values_are_converted_and_repeated) {
    expect_values(npy("<f2", "False", "(2, 2)"), NULL, (float[]){1, 2, 3, -4, 1});
    expect_values(npy("<f2", "False", "()"), NULL, (float[]){1, 1, 1, 1, 1});
    expect_values(npy("|u1", "False", "(2,)"), NULL, (float[]){0, 0x3c, 0, 0x3c, 0});
    expect_values(safetensors("{`dtype`: `F16`, `shape`: [3], `data_offsets`: [2, 8]}"), "k",
                  (float[]){2, 3, -4, 2, 3});
}

TEST(each_dimension_is_repeated_or_cut_by_itself) {
    TensorFile file;
    Error error;
    float values[9];
    assert_true(tensor_file_open(&file, npy("<f2", "False", "(2, 1, 2)"), NULL, &error));
    tensor_file_convert(&file, TYPE_F32, values, &(Extent){{3, 1, 3}, 3});
    assert_memory_equal(values, ((float[]){1, 2, 1, 3, -4, 3, 1, 2, 1}), 9 * sizeof(float));
    tensor_file_convert(&file, TYPE_F32, values, &(Extent){{2, 2, 1}, 3});
    assert_memory_equal(values, ((float[]){1, 1, 3, 3}), 4 * sizeof(float));
    tensor_file_close(&file);
}

static const char *digest_of(const char *path, const char *key) {
    TensorFile file;
    Error error;
    expect_done(tensor_file_open(&file, path, key, &error));
    Digest digest = tensor_file_digest(&file);
    tensor_file_close(&file);
    return format("%s", digest.hex);
}

TEST(the_digest_follows_the_shape_and_not_the_file_format) {
    const char *square = digest_of(npy("<f2", "False", "(2, 2)"), NULL);
    assert_string_not_equal(square, digest_of(npy("<f2", "False", "(4, 1)"), NULL));
    assert_string_equal(
        square,
        digest_of(safetensors("{`dtype`: `F16`, `shape`: [2, 2], `data_offsets`: [0, 8]}"), "k"));
}

TEST(fortran_order_reads_as_the_same_array) {
    expect_values(npy("<f2", "True", "(2, 2)"), NULL, (float[]){1, 3, 2, -4, 1});
    expect_values(npy("<f2", "True", "()"), NULL, (float[]){1, 1, 1, 1, 1});
}

TEST(what_numpy_saves_has_one_digest_in_every_order_and_archive) {
    need_python("numpy");
    expect_status(
        run_program("python3", "-c",
                    "import os, sys, zipfile, numpy as np\nos.chdir(sys.argv[1])\n"
                    "x = np.arange(120, dtype='f4').reshape(2, 3, 4, 5)\nf = np.asfortranarray(x)\n"
                    "np.save('c', x); np.save('f', f); np.savez('one', f)\n"
                    "np.savez_compressed('two', **{'layer.0/q': f, 'x': x, 'zeros': np.zeros(1 << "
                    "20), 'words': ['a']})\n"
                    "zipfile.ZipFile('model.pt', 'w').writestr('model/data.pkl', 'x')\n"
                    "whole = bytearray(open('one.npz', 'rb').read())\n"
                    "open('short.npz', 'wb').write(whole[:400])\n"
                    "whole[400] ^= 1\nopen('flipped.npz', 'wb').write(whole)\n",
                    sandbox("")),
        0);
    const char *digest = digest_of(sandbox("c.npy"), NULL);
    assert_string_equal(digest, digest_of(sandbox("f.npy"), NULL));
    assert_string_equal(digest, digest_of(sandbox("one.npz"), NULL));
    assert_string_equal(digest, digest_of(sandbox("two.npz"), "layer.0/q"));
    assert_string_equal(digest, digest_of(sandbox("two.npz"), "x"));
    expect_values(sandbox("two.npz"), "zeros", (float[]){0, 0, 0, 0, 0});
    Error error;
    assert_int_equal(json_object_size(keep_json(tensor_file_list(sandbox("two.npz"), &error))), 4);
    expect_fault(sandbox("two.npz"), NULL, "holds 4 tensors");
    expect_fault(sandbox("two.npz"), "zero", "did you mean \"zeros\"?");
    expect_fault(sandbox("two.npz"), "words", "array \"words\": its type");
    expect_fault(sandbox("model.pt"), NULL, "a .pt file as safetensors");
    expect_fault(sandbox("short.npz"), NULL, "damaged or cut short");
    expect_fault(sandbox("flipped.npz"), NULL, "CRC");
}

TEST(damaged_and_foreign_files_are_refused) {
    expect_fault(npy("<f2", "False", "(5,)"), NULL, "ends before its data");
    expect_fault(npy("<f2", "False", "(4294967296, 4294967296)"), NULL, "impossible");
    expect_fault(npy("<f2", "False", "(x"), NULL, "impossible");
    expect_fault(npy(">f2", "False", "(4,)"), NULL, "little-endian");
    expect_fault(npy("|O", "False", "(4,)"), NULL, "little-endian");
    expect_fault(npy("<f2", "True", "(2, 3)"), NULL, "ends before its data");
    expect_fault(npy("<f2", "None", "(2, 2)"), NULL, "no fortran_order");
    expect_fault(safetensors("{}"), NULL, "holds 2 tensors");
    expect_fault(safetensors("{}"), "qq", "did you mean \"q\"?");
    expect_fault(safetensors("{`dtype`: `F16`, `shape`: [3], `data_offsets`: [2, 6]}"), "k",
                 "offsets");
    expect_fault(safetensors("{`dtype`: `F16`, `shape`: [3], `data_offsets`: [4, 10]}"), "k",
                 "ends before");
    expect_fault(write_file("t.csv", "1,2,3,4,5,6,7,8,9,10\n"), NULL, "neither");
}

TEST(packed_files_and_vast_headers_are_refused_by_name) {
    const char *plain = npy("<f2", "False", "(4,)");
    expect_status(run_program("gzip", "-k", plain), 0);
    expect_fault(format("%s.gz", plain), NULL, "but a gzip file; unpack it");
    expect_fault(write_file("t.npz", "PK\x03\x04 and the members"), NULL, "damaged or cut short");
    expect_fault(npy("<f2", "False", format("(4,)%70000s", "")), NULL, "longer than 64 KiB");
    expect_fault(safetensors(format("`%*s`", 16 << 20, "")), "q", "longer than 16 MiB");
    expect_fault(safetensors("[[[[[[[[[]]]]]]]]]"), "q", "neither");
    assert_int_equal(mkfifo(sandbox("pipe"), 0600), 0);
    expect_fault(sandbox("pipe"), NULL, "neither");
}

RUN_TESTS(T(packed_files_and_vast_headers_are_refused_by_name),
          T(values_are_converted_and_repeated), T(fortran_order_reads_as_the_same_array),
          T(what_numpy_saves_has_one_digest_in_every_order_and_archive),
          T(each_dimension_is_repeated_or_cut_by_itself),
          T(the_digest_follows_the_shape_and_not_the_file_format),
          T(damaged_and_foreign_files_are_refused))
