// Tests the C interface against the files that reference.rs writes, in the working directory.
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tritonia.h>
#include <unistd.h>

static int passed, failed;

static void record(int holds, int line) {
    holds ? ++passed : ++failed;
    if (!holds) printf("line %d fails; the last error was: %s\n", line, tritonia_last_error());
}

#define CHECK(condition) record(condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == TRITONIA_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(tritonia_last_error(), words))

// A dense array of doubles, and one that is filled from a reference file.
#define DOUBLES(data, rank, ...) (&(tritonia_array){data, TRITONIA_F64, rank, {__VA_ARGS__}, {0}})
#define READ(array, name) read_values(name, array, sizeof array)
#define MATCHES(array, name, tolerance) matches(name, (const double *)array, sizeof array, tolerance)

static void read_values(const char *name, void *values, size_t bytes) {
    FILE *file = fopen(name, "rb");
    if (!file || fread(values, 1, bytes, file) != bytes || fgetc(file) != EOF) {
        printf("%s does not hold %zu bytes\n", name, bytes);
        exit(EXIT_FAILURE);
    }
    fclose(file);
}

static int matches(const char *name, const double *found, size_t bytes, double tolerance) {
    double *expected = malloc(bytes);
    int all = 1;
    read_values(name, expected, bytes);
    for (size_t i = 0; i < bytes / sizeof *found; ++i) {
        all &= fabs(found[i] - expected[i]) <= tolerance * (1 + fabs(expected[i]));
    }
    free(expected);
    return all;
}

static tritonia_model *load(const char *path) {
    tritonia_model *model;
    SUCCEEDS(tritonia_model_load(path, &model));
    return model;
}

static void derivatives_and_training_equal_rusts(void) {
    enum { X = 2 * 3 * 4 * 5, Y = 7 * 3 * 2 * 4, PARAMETERS = 7 * 2 * 6 + 7 };
    static double x[6][X], dx[6][X], y[6][Y], dy[6][Y], jacobian[6][Y][X], flat[PARAMETERS];
    const tritonia_array *in = DOUBLES(x, 5, 6, 2, 3, 4, 5), *d_in = DOUBLES(dx, 5, 6, 2, 3, 4, 5);
    const tritonia_array *out = DOUBLES(y, 5, 6, 7, 3, 2, 4), *d_out = DOUBLES(dy, 5, 6, 7, 3, 2, 4);
    const tritonia_array *vector = DOUBLES(flat, 1, PARAMETERS);
    tritonia_model *model = load("grid.safetensors"), *copy;
    READ(x, "grid.x");
    SUCCEEDS(tritonia_predict(model, in, 1, out, 1));
    CHECK(MATCHES(y, "grid.y", 0));
    READ(dx, "grid.direction");
    SUCCEEDS(tritonia_jvp(model, in, d_in, 1, d_out, 1));
    CHECK(MATCHES(dy, "grid.jvp", 1e-13));
    READ(dy, "grid.upstream");
    SUCCEEDS(tritonia_vjp(model, in, 1, d_out, 1, d_in, vector));
    CHECK(MATCHES(dx, "grid.vjp", 1e-13) && MATCHES(flat, "grid.parameter_gradient", 1e-13));
    SUCCEEDS(tritonia_jacobian(model, in, 1, 0, 0, DOUBLES(jacobian, 9, 6, 7, 3, 2, 4, 2, 3, 4, 5)));
    CHECK(MATCHES(jacobian, "grid.jacobian", 1e-13));
    SUCCEEDS(tritonia_get_parameters(model, vector));
    CHECK(MATCHES(flat, "grid.parameters", 0));

    // One step from targets, one from the caller's own gradient, and one after a restart.
    double loss, before;
    SUCCEEDS(tritonia_set_training(model, "optimiser.learning_rate = 0.01"));
    SUCCEEDS(tritonia_evaluate(model, in, 1, d_out, 1, "loss", &before));
    SUCCEEDS(tritonia_train_step(model, in, 1, d_out, 1, &loss));
    CHECK(fabs(loss - before) < 1e-13);
    SUCCEEDS(tritonia_model_copy(model, &copy));
    SUCCEEDS(tritonia_predict(copy, in, 1, out, 1));
    for (int i = 0; i < 6 * Y; ++i) y[i / Y][i % Y] = (y[i / Y][i % Y] - dy[i / Y][i % Y]) / (3 * Y);
    SUCCEEDS(tritonia_vjp(copy, in, 1, out, 1, NULL, vector));
    SUCCEEDS(tritonia_apply_gradient(copy, vector));
    SUCCEEDS(tritonia_save_checkpoint(copy, "c.checkpoint"));
    SUCCEEDS(tritonia_restore_checkpoint(model, "c.checkpoint"));
    SUCCEEDS(tritonia_train(model, in, 1, d_out, 1, 1, 6, NULL));
    SUCCEEDS(tritonia_get_parameters(model, vector));
    CHECK(MATCHES(flat, "grid.trained", 1e-12));

    READ(flat, "grid.parameters");
    SUCCEEDS(tritonia_set_parameters(copy, vector));
    SUCCEEDS(tritonia_predict(copy, in, 1, out, 1));
    CHECK(MATCHES(y, "grid.y", 0));
    tritonia_model_free(copy);
    tritonia_model_free(model);
}

static void strides_types_and_formats_make_no_difference(void) {
    double x[5][7], y[5][3], again[5][3];
    float transposed[7][10];
    tritonia_model *model = load("dense.safetensors");
    READ(x, "dense.x");
    SUCCEEDS(tritonia_predict(model, DOUBLES(x, 2, 5, 7), 1, DOUBLES(y, 2, 5, 3), 1));
    CHECK(MATCHES(y, "dense.y", 1e-6));

    // The samples are every second column, from right to left.
    for (int i = 0; i < 35; ++i) transposed[i % 7][9 - 2 * (i / 7)] = (float)x[i / 7][i % 7];
    const tritonia_array strided = {&transposed[0][9], TRITONIA_F32, 2, {5, 7}, {-8, 40}};
    SUCCEEDS(tritonia_predict(model, &strided, 1, DOUBLES(again, 2, 5, 3), 1));
    CHECK(!memcmp(y, again, sizeof y));
    SUCCEEDS(tritonia_predict(model, DOUBLES(x[4], 1, 7), 1, DOUBLES(again, 1, 3), 1));
    CHECK(!memcmp(y[4], again, sizeof y[4]));

    static double whole[5][3][5][7], own[5][3][7];
    double elsewhere = 0;
    SUCCEEDS(tritonia_jacobian(model, &strided, 1, 0, 0, DOUBLES(whole, 4, 5, 3, 5, 7)));
    for (int i = 0; i < 15; ++i) {
        memcpy(own[i / 3][i % 3], whole[i / 3][i % 3][i / 3], sizeof own[0][0]);
        elsewhere += fabs(whole[i / 3][i % 3][(i / 3 + 1) % 5][i % 7]);
    }
    CHECK(MATCHES(own, "dense.jacobian", 1e-6) && elsewhere == 0);

    SUCCEEDS(tritonia_model_save(model, "c.onnx"));
    tritonia_model_free(model);
    SUCCEEDS(tritonia_model_build("dtype = 'f64'\nmodel.file = 'c.onnx'", NULL, 0, &model));
    // The result takes the place of the input.
    SUCCEEDS(tritonia_predict(model, DOUBLES(x, 2, 5, 7), 1, DOUBLES(x, 2, 5, 3), 1));
    memcpy(y, x, sizeof y);
    CHECK(MATCHES(y, "dense.y", 1e-6));
    tritonia_model_free(model);
}

static void several_inputs_and_outputs(void) {
    double x[5][4], picked[5][3], norm[5], ones[5] = {1, 1, 1, 1, 1}, gradient[5][4];
    int32_t picks[3] = {3, 0, 3};
    const tritonia_array none = {0};
    const tritonia_array inputs[] = {*DOUBLES(x, 2, 5, 4), {picks, TRITONIA_I32, 1, {3}, {0}}};
    const tritonia_array outputs[] = {*DOUBLES(picked, 2, 5, 3), *DOUBLES(norm, 1, 5)};
    tritonia_model *model = load("pair.safetensors");
    READ(x, "pair.x");
    SUCCEEDS(tritonia_predict(model, inputs, 2, outputs, 2));
    CHECK(MATCHES(picked, "pair.picked", 0) && MATCHES(norm, "pair.norm", 0));

    const tritonia_array upstream[] = {none, *DOUBLES(ones, 1, 5)};
    const tritonia_array gradients[] = {*DOUBLES(gradient, 2, 5, 4), none};
    SUCCEEDS(tritonia_vjp(model, inputs, 2, upstream, 2, gradients, NULL));
    CHECK(gradient[3][2] == 2 * x[3][2]);
    FAILS(tritonia_vjp(model, inputs, 2, upstream, 2, inputs, NULL), TRITONIA_FAILED, "`picks");

    size_t counts[3];
    const char *name;
    tritonia_array form;
    SUCCEEDS(tritonia_model_counts(model, &counts[0], &counts[1], &counts[2]));
    CHECK(counts[0] == 2 && counts[1] == 2 && counts[2] == 0);
    SUCCEEDS(tritonia_model_input(model, 0, &name, &form));
    CHECK(!strcmp(name, "x") && form.dtype == TRITONIA_F64 && form.rank == 2);
    CHECK(form.shape[0] == TRITONIA_FREE && form.shape[1] == 4);
    SUCCEEDS(tritonia_model_output(model, 1, inputs, 2, &name, &form));
    CHECK(!strcmp(name, "norm") && form.rank == 1 && form.shape[0] == 5);

    picks[1] = 4;
    FAILS(tritonia_predict(model, inputs, 2, outputs, 2), TRITONIA_FAILED, "index 4 is out of range");
    tritonia_model_free(model);
}

static void a_potential_equals_rusts(void) {
    double positions[5][3], cell[3][3], energy, forces[5][3], virial[3][3], stress[3][3], parts[5];
    int32_t species[] = {1, 8, 1, 6, 8}, pairs[][2] = {{0, 1}, {1, 0}};
    unsigned char repeats[] = {1, 1, 0};
    const tritonia_array numbers = {species, TRITONIA_I32, 1, {5}, {0}};
    const tritonia_array periodic = {repeats, TRITONIA_BOOL, 1, {3}, {0}};
    const tritonia_array list = {pairs, TRITONIA_I32, 2, {2, 2}, {0}};
    const tritonia_array *at = DOUBLES(positions, 2, 5, 3), *box = DOUBLES(cell, 2, 3, 3);
    const tritonia_array results[] = {
        [TRITONIA_ENERGY] = *DOUBLES(&energy, 0, 0),
        [TRITONIA_FORCES] = *DOUBLES(forces, 2, 5, 3),
        [TRITONIA_VIRIAL] = *DOUBLES(virial, 2, 3, 3),
        [TRITONIA_STRESS] = *DOUBLES(stress, 2, 3, 3),
        [TRITONIA_ATOM_ENERGIES] = *DOUBLES(parts, 1, 5),
    };
    tritonia_potential *slab;
    FAILS(tritonia_potential_load("dense.safetensors", &slab), TRITONIA_FAILED, "not an interatomic");
    SUCCEEDS(tritonia_potential_load("slab.safetensors", &slab));
    READ(positions, "slab.positions");
    READ(cell, "slab.cell");
    SUCCEEDS(tritonia_potential_evaluate(slab, &numbers, at, box, &periodic, results, 5));
    CHECK(MATCHES(forces, "slab.forces", 0) && MATCHES(parts, "slab.atom_energies", 0));
    CHECK(MATCHES(virial, "slab.virial", 0) && MATCHES(stress, "slab.stress", 0));
    CHECK(energy == parts[0] + parts[1] + parts[2] + parts[3] + parts[4]);

    SUCCEEDS(tritonia_potential_evaluate_domain(slab, &numbers, at, &list, NULL, 0, results, 2));
    CHECK(forces[0][0] != 0 && forces[0][0] == -forces[1][0] && forces[2][0] == 0);
    FAILS(tritonia_potential_evaluate_domain(slab, &numbers, at, &list, NULL, 1, results, 2),
          TRITONIA_FAILED, "pair 1");

    // The last atom is one of another domain, so two layers need a halo of two cut-offs.
    const tritonia_array owners = {&(int32_t){-1}, TRITONIA_I32, 1, {1}, {0}};
    FAILS(tritonia_potential_evaluate_domain(slab, &numbers, at, &list, &owners, 0, results, 2),
          TRITONIA_BAD_ARGUMENT, "tritonia_potential_set_halo");
    FAILS(tritonia_potential_set_halo(slab, NAN), TRITONIA_BAD_ARGUMENT, "0 or more");
    SUCCEEDS(tritonia_potential_set_halo(slab, 5.9));
    FAILS(tritonia_potential_evaluate_domain(slab, &numbers, at, &list, &owners, 0, results, 2),
          TRITONIA_FAILED, "must reach 6");
    SUCCEEDS(tritonia_potential_set_halo(slab, 6));
    SUCCEEDS(tritonia_potential_evaluate_domain(slab, &numbers, at, &list, &owners, 0, results, 2));

    FAILS(tritonia_potential_evaluate(slab, &numbers, at, NULL, NULL, results, 5),
          TRITONIA_BAD_ARGUMENT, "the stress needs");
    FAILS(tritonia_potential_evaluate(slab, &numbers, DOUBLES(positions, 2, 3, 5), box, NULL, results, 1),
          TRITONIA_BAD_SHAPE, "the positions");
    species[3] = 7;
    FAILS(tritonia_potential_evaluate(slab, &numbers, at, box, NULL, results, 1), TRITONIA_FAILED,
          "not trained on N");
    tritonia_potential_free(slab);
}

static void a_potential_reads_lists_in_place(void) {
    double positions[5][3], forces[5][3], virial[3][3], parts[5][3][3], uncertainties[5], limit;
    // The high bits are not part of an index.
    const int32_t others[][4] = {{1, 2, 3, 4}, {0, 2, 3, 4}, {0, 1, 3, 4}, {0, 1, 2, 4}, {0x100, 1, 2, 3}};
    const int32_t *starts[] = {others[0], others[1], others[2], others[3], others[4]};
    int32_t species[] = {1, 8, 1, 6, 8}, counts[] = {4, 4, 4, 4, 4}, number;
    const tritonia_lists lists = {5, 0, 5, species, positions[0], counts, starts, 0xff, NULL, NULL};
    const tritonia_array results[] = {
        [TRITONIA_FORCES] = *DOUBLES(forces, 2, 5, 3),
        [TRITONIA_VIRIAL] = *DOUBLES(virial, 2, 3, 3),
        [TRITONIA_UNCERTAINTIES] = *DOUBLES(uncertainties, 1, 5),
        [TRITONIA_ATOM_VIRIALS] = *DOUBLES(parts, 3, 5, 3, 3),
    };
    tritonia_potential *cluster;
    SUCCEEDS(tritonia_potential_load("cluster.safetensors", &cluster));
    SUCCEEDS(tritonia_potential_element(cluster, "O", &number));
    FAILS(tritonia_potential_element(cluster, "N", &species[0]), TRITONIA_FAILED, "not trained on N");
    READ(positions, "slab.positions");
    SUCCEEDS(tritonia_potential_evaluate_lists(cluster, &lists, results, 7));
    CHECK(number == 8 && MATCHES(forces, "cluster.forces", 1e-12));
    CHECK(MATCHES(uncertainties, "cluster.uncertainties", 1e-9));
    for (int atom = 0; atom < 5; atom++) virial[0][1] -= parts[atom][0][1];
    CHECK(fabs(virial[0][1]) < 1e-12);

    // CI fails if anything is written to standard error.
    SUCCEEDS(tritonia_potential_set_warnings(cluster, 0));
    SUCCEEDS(tritonia_potential_uncertainty_limit(cluster, &limit));
    CHECK(uncertainties[0] < limit);
    positions[0][0] = 1.2;
    SUCCEEDS(tritonia_potential_evaluate_lists(cluster, &lists, results, 7));
    CHECK(uncertainties[0] > limit);

    counts[0] = 0;
    FAILS(tritonia_potential_evaluate_lists(cluster, &lists, results, 7), TRITONIA_FAILED, "one way only");
    counts[0] = 4;
    memcpy(positions[0], positions[1], sizeof positions[0]);
    FAILS(tritonia_potential_evaluate_lists(cluster, &lists, results, 7), TRITONIA_FAILED, "same place");
    tritonia_potential_free(cluster);
}

static void mistakes_are_errors_that_change_nothing(void) {
    double x[5][7] = {{0}}, y[5][3] = {{NAN}}, flat[102];
    const tritonia_array *in = DOUBLES(x, 2, 5, 7), *out = DOUBLES(y, 2, 5, 3);
    const tritonia_status argument = TRITONIA_BAD_ARGUMENT, shape = TRITONIA_BAD_SHAPE;
    tritonia_model *model = load("dense.safetensors"), *other = model;
    FAILS(tritonia_model_load("absent.onnx", &other), TRITONIA_FAILED, "absent.onnx");
    CHECK(other == NULL);
    FAILS(tritonia_model_load(NULL, &other), argument, "`path` is null");
    FAILS(tritonia_model_load("dense.safetensors", NULL), argument, "`model` is null");
    FAILS(tritonia_model_build("model.layers = ['rellu']", in, 1, &other), TRITONIA_FAILED, "`relu`?");
    FAILS(tritonia_model_build("model.layers = ['relu']", NULL, 0, &other), TRITONIA_FAILED, "shape");
    const tritonia_array two[] = {*in, *in};
    FAILS(tritonia_model_build("model.layers = ['relu']", two, 2, &other), TRITONIA_FAILED, "`input_1`");
    FAILS(tritonia_set_training(model, "optimiser = 'lbfgs'\ntrain.accumulate = 2"), TRITONIA_FAILED,
          "`train.accumulate`");
    FAILS(tritonia_predict(NULL, in, 1, out, 1), argument, "`model` is null");
    FAILS(tritonia_predict(model, NULL, 1, out, 1), argument, "`inputs` is null");
    FAILS(tritonia_predict(model, in, 1, NULL, 0), argument, "has 1 output, but got 0");
    FAILS(tritonia_predict(model, DOUBLES(NULL, 2, 5, 7), 1, out, 1), argument, "data is null");
    FAILS(tritonia_predict(model, DOUBLES(x, 11, 5, 7), 1, out, 1), argument, "rank");
    FAILS(tritonia_predict(model, DOUBLES(x, 2, -5, 7), 1, out, 1), argument, "negative");
    FAILS(tritonia_predict(model, DOUBLES(x, 2, INT64_MAX, 7), 1, out, 1), argument, "too large");
    FAILS(tritonia_predict(model, &(tritonia_array){x, 9, 0, {0}, {0}}, 1, out, 1), argument, "type");
    FAILS(tritonia_predict(model, DOUBLES(x, 2, 7, 5), 1, out, 1), shape, "[batch, 7]");
    FAILS(tritonia_predict(model, in, 1, DOUBLES(y, 2, 3, 5), 1), shape, "[5, 3], not [3, 5]");
    FAILS(tritonia_vjp(model, in, 1, in, 1, in, NULL), shape, "upstream");
    FAILS(tritonia_jacobian(model, in, 1, 1, 0, out), argument, "no output 1");
    FAILS(tritonia_jacobian(model, in, 1, 0, 0, out), shape, "[5, 3, 7]");
    FAILS(tritonia_set_parameters(model, DOUBLES(flat, 1, 101)), shape, "[102]");
    FAILS(tritonia_model_input(model, 1, NULL, NULL), argument, "no input 1");
    FAILS(tritonia_model_set_threads(model, 0), argument, "threads");
    FAILS(tritonia_model_set_mode(model, 0), argument, "not a mode");
    FAILS(tritonia_model_save(model, "absent/model"), TRITONIA_FAILED, "cannot write");
    FAILS(tritonia_set_training(model, "[train]\nlos = 'mae'"), TRITONIA_FAILED, "line 2");
    FAILS(tritonia_evaluate(model, in, 1, out, 1, "r2", flat), TRITONIA_FAILED, "measures loss");
    FAILS(tritonia_restore_checkpoint(model, "absent"), TRITONIA_FAILED, "no such file");
    FAILS(tritonia_train_step(model, in, 1, out, 1, NULL), TRITONIA_FAILED, "NaN");
    for (int i = 0; i < 102; ++i) flat[i] = i == 40 ? INFINITY : 1;
    FAILS(tritonia_apply_gradient(model, DOUBLES(flat, 1, 102)), TRITONIA_FAILED, "element 41");
    SUCCEEDS(tritonia_get_parameters(model, DOUBLES(flat, 1, 102)));
    SUCCEEDS(tritonia_set_training(model, "optimiser = 'lbfgs'"));
    FAILS(tritonia_apply_gradient(model, DOUBLES(flat, 1, 102)), TRITONIA_FAILED, "line search");
    SUCCEEDS(tritonia_get_parameters(model, DOUBLES(flat, 1, 102)));
    CHECK(MATCHES(flat, "dense.parameters", 0));
    tritonia_model_free(model);
    tritonia_model_free(NULL);
}

static void handles_are_checked(void) {
    double x[7] = {0}, y[3];
    const tritonia_status argument = TRITONIA_BAD_ARGUMENT;
    tritonia_model *freed = load("dense.safetensors"), *live, *copy;
    tritonia_potential *slab;
    SUCCEEDS(tritonia_predict(freed, DOUBLES(x, 1, 7), 1, DOUBLES(y, 1, 3), 1));
    tritonia_model_free(freed);
    live = load("dense.safetensors");
    FAILS(tritonia_predict(freed, DOUBLES(x, 1, 7), 1, DOUBLES(y, 1, 3), 1), argument, "freed");
    FAILS(tritonia_model_copy(freed, &copy), argument, "freed");
    tritonia_model_free(freed);

    SUCCEEDS(tritonia_potential_load("slab.safetensors", &slab));
    FAILS(tritonia_model_set_threads((tritonia_model *)slab, 1), argument, "no model");
    tritonia_potential_free((tritonia_potential *)live);
    tritonia_potential_free(slab);
    FAILS(tritonia_potential_range(slab, x, NULL), argument, "freed");
    tritonia_potential_free(slab);
    SUCCEEDS(tritonia_predict(live, DOUBLES(x, 1, 7), 1, DOUBLES(y, 1, 3), 1));
    tritonia_model_free(live);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void it_leaves_its_host_alone(void) {
    static double x[4000][64], y[2][4000][64];
    const tritonia_array *in = DOUBLES(x, 2, 4000, 64);
    const char *job = "model.layers = [{ kind = 'linear', outputs = 64, activation = 'softplus' }]";
    const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    tritonia_model *model;
    for (int i = 0; i < 4000 * 64; ++i) x[i / 64][i % 64] = 1e3 * sin(i);
    SUCCEEDS(tritonia_model_build(job, in, 1, &model));
    SUCCEEDS(tritonia_train_step(model, in, 1, in, 1, NULL));
    SUCCEEDS(tritonia_predict(model, in, 1, DOUBLES(y[0], 2, 4000, 64), 1));
    CHECK(count_threads() == 1);

    fesetround(FE_UPWARD);
    volatile double three = 3, third = 1 / three;
    feclearexcept(FE_ALL_EXCEPT);
    const int can_trap = feenableexcept(traps) != -1 && fegetexcept() == traps;
    SUCCEEDS(tritonia_model_set_threads(model, 3));
    SUCCEEDS(tritonia_predict(model, in, 1, DOUBLES(y[1], 2, 4000, 64), 1));
    CHECK(!memcmp(y[0], y[1], sizeof y[0]) && count_threads() == 3);
    x[0][0] = 1e300;
    SUCCEEDS(tritonia_predict(model, in, 1, DOUBLES(y[1], 2, 4000, 64), 1));
    CHECK(!fetestexcept(FE_ALL_EXCEPT) && (!can_trap || fegetexcept() == traps));
    CHECK(fegetround() == FE_UPWARD && 1 / three == third);
    fesetenv(FE_DFL_ENV);

    tritonia_model_free(model);
    // The system lists a thread for a moment after it has been joined.
    for (int wait = 0; wait < 1000 && count_threads() > 1; ++wait) usleep(1000);
    CHECK(count_threads() == 1);
}

int main(void) {
    derivatives_and_training_equal_rusts();
    strides_types_and_formats_make_no_difference();
    several_inputs_and_outputs();
    a_potential_equals_rusts();
    a_potential_reads_lists_in_place();
    mistakes_are_errors_that_change_nothing();
    handles_are_checked();
    it_leaves_its_host_alone();
    printf("%d passed, %d failed\n", passed, failed);
    return failed != 0;
}
