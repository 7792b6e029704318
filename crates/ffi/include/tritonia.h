// Tritonia's C interface. Generated from crates/ffi/src: do not edit.
//
// A call returns TRITONIA_OK, or else a status whose message tritonia_last_error gives.
// A pointer may be null only where that is stated; any other null is an error.
// Text is UTF-8 and ends in a zero. No call keeps a pointer that it is given.
// Any thread may use a handle at any time. One that has been freed is TRITONIA_BAD_ARGUMENT.

#ifndef TRITONIA_H
#define TRITONIA_H

#include <stddef.h>
#include <stdint.h>

// The most axes of an array.
#define TRITONIA_MAX_RANK 10

// No array: a result that is not wanted, or a direction or upstream gradient of zero.
#define TRITONIA_NONE 0

// `float`.
#define TRITONIA_F32 1

// `double`.
#define TRITONIA_F64 2

// `int32_t`.
#define TRITONIA_I32 3

// `int64_t`.
#define TRITONIA_I64 4

// One byte, which is true unless it is 0.
#define TRITONIA_BOOL 5

// No dropout, and stored statistics, which the calls in this mode do not move.
#define TRITONIA_INFERENCE 1

// Dropout, whose draws are the same until the optimiser's next step, and each batch's own statistics.
#define TRITONIA_TRAINING 2

// The place in `results` of the total energy, `[]`.
#define TRITONIA_ENERGY 0

// That of the forces, `[atoms, 3]`: minus the derivative of the energy by each position.
#define TRITONIA_FORCES 1

// That of the virial, `[3, 3]`: minus the derivative of the energy by a strain, as in LAMMPS.
#define TRITONIA_VIRIAL 2

// That of the stress, `[3, 3]`: minus the virial over the cell's volume, as in ASE.
#define TRITONIA_STRESS 3

// That of each atom's part of the energy, `[atoms]`.
#define TRITONIA_ATOM_ENERGIES 4

// That of each atom's uncertainty, `[atoms]`: the size that the error of its force is likely to have.
#define TRITONIA_UNCERTAINTIES 5

// That of each atom's part of the virial, `[atoms, 3, 3]`: half of every pair that it is in.
#define TRITONIA_ATOM_VIRIALS 6

// The length of an axis that can have any.
#define TRITONIA_FREE -1

// A model, with its loss and optimiser.
typedef struct tritonia_model tritonia_model;

// An interatomic potential, in the units of the data that it was trained on.
typedef struct tritonia_potential tritonia_potential;

// `TRITONIA_OK` or a kind of failure. Later releases may add kinds.
typedef int32_t tritonia_status;

// Describes memory that the caller owns. Elements are converted to and from the model's types.
//
// `double x[5][3]` is `{x, TRITONIA_F64, 2, {5, 3}}`, and `{0}` is no array.
typedef struct {
    // The element whose indices are all 0. It may be null if there are no elements.
    void *data;
    // `TRITONIA_F32`, `TRITONIA_F64` and so on.
    int32_t dtype;
    // The number of axes.
    int32_t rank;
    // The length of each axis, with the batch first.
    int64_t shape[TRITONIA_MAX_RANK];
    // The bytes from one element to the next along each axis. All 0 means dense and row-major.
    int64_t strides[TRITONIA_MAX_RANK];
} tritonia_array;

// Local atoms and then ghosts, with a full neighbour list for each, as LAMMPS keeps them. Indices
// count from 0.
typedef struct {
    // The number of atoms whose energies count.
    size_t local;
    // The number of atoms after those.
    size_t ghosts;
    // How many of the first atoms have a list: all local ones, and for a potential of several
    // layers the ghosts without an owner.
    size_t listed;
    // Each atom's atomic number. An atom with -1 is left out.
    const int32_t *numbers;
    // Three for each atom.
    const double *positions;
    // The length of each list, which may reach beyond the cut-off.
    const int32_t *counts;
    // The start of each list.
    const int32_t *const *neighbours;
    // The bits of an entry that are the index, or 0 for all.
    int32_t mask;
    // For each ghost, the local atom that it is an image of, or -1. Null if none has one.
    const int32_t *owners;
    // What messages call each atom. Null to count them from 1.
    const int64_t *labels;
} tritonia_lists;

// Stands for a tensor, or for a number, a word, a list or a procedure that an operation takes.
//
// It lives until the procedure that made it returns, and is never freed. A call that fails gives
// 0, as do all later ones, and `tritonia_trace` then gives the first error. Outside a procedure
// every call fails.
typedef uint64_t tritonia_tensor;

// A function of `count` tensors. It gives one, or a `tritonia_list` of several.
typedef tritonia_tensor (*tritonia_procedure)(const tritonia_tensor *x, size_t count, void *data);

// Success.
#define TRITONIA_OK 0

// A null pointer, a wrong count or index, or an array that is not well formed.
#define TRITONIA_BAD_ARGUMENT 1

// An array whose shape does not fit the model.
#define TRITONIA_BAD_SHAPE 2

// The work itself failed: on a file, a job, an index in the data or a loss that is NaN, say.
#define TRITONIA_FAILED 3

// A fault in Tritonia.
#define TRITONIA_INTERNAL_ERROR 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's latest failure, or "". It is valid until that thread fails again.
const char *tritonia_last_error(void);

// The library's release, such as "0.1.0".
const char *tritonia_version(void);

// Sends the work of all models and threads to a device from now on: "cpu", "cuda" or "xla". At first
// it is that of the variable `TRITONIA_DEVICE`, or else the CPU. If it cannot be opened, nothing changes.
tritonia_status tritonia_set_device(const char *name);

// Gives the type and shape of the array in a data file. `name` picks a variable, or with commas
// several as channels, and may be null.
tritonia_status tritonia_array_in_file(const char *path, const char *name, tritonia_array *form);

// Copies that array to `array`, which has its shape but for axes of length 1.
tritonia_status tritonia_read_array(const char *path,
                                    const char *name,
                                    const tritonia_array *array);

// Adds a point to the curve `name` of the TensorBoard run in `folder`. A process's first call for a
// folder replaces the events that an earlier one has written there.
tritonia_status tritonia_log_scalar(const char *folder,
                                    const char *name,
                                    double value,
                                    int64_t step);

// Runs the model. An output that is no array is not computed.
//
// For one sample, arrays may leave out the batch axis. An output may be in an input's memory.
tritonia_status tritonia_predict(const tritonia_model *model,
                                 const tritonia_array *inputs,
                                 size_t input_count,
                                 const tritonia_array *outputs,
                                 size_t output_count);

// The vector-Jacobian product: the gradient of the sum of `upstream[i] * output[i]`.
//
// `input_gradients` has an array for each input, and `parameter_gradient` is a vector in the order
// of `tritonia_get_parameters`. Each may be null.
tritonia_status tritonia_vjp(const tritonia_model *model,
                             const tritonia_array *inputs,
                             size_t input_count,
                             const tritonia_array *upstream,
                             size_t output_count,
                             const tritonia_array *input_gradients,
                             const tritonia_array *parameter_gradient);

// The Jacobian-vector product: the rate of change of each output, as each input moves along its
// array in `directions`.
tritonia_status tritonia_jvp(const tritonia_model *model,
                             const tritonia_array *inputs,
                             const tritonia_array *directions,
                             size_t input_count,
                             const tritonia_array *tangents,
                             size_t output_count);

// The derivatives of one output by one input, both counted from 0.
//
// The shape of `jacobian` says which are meant. For each sample's own, it is the batch, the
// output's other axes and the input's other axes; that is an error if the model mixes samples.
// For all of them, it is the output's axes and the input's axes.
tritonia_status tritonia_jacobian(const tritonia_model *model,
                                  const tritonia_array *inputs,
                                  size_t input_count,
                                  size_t output,
                                  size_t input,
                                  const tritonia_array *jacobian);

// Runs any job on the threads that the command would have, and gives its model. `job` is the text
// of a job file, or its path if that ends in `.toml`. `*model` is null on failure.
//
// Each of `count` keys, such as "data.inputs", is set to its array. One whose array is `{0}` is a
// "KEY=VALUE", as `--set` takes it. `folder`, which may be null,
// gets the run's files in place of those of an earlier run, if `overwrite` is not 0. A run that is
// stopped, diverges or does not converge is `TRITONIA_FAILED`.
tritonia_status tritonia_run_job(const char *job,
                                 const char *const *keys,
                                 const tritonia_array *arrays,
                                 size_t count,
                                 const char *folder,
                                 int32_t overwrite,
                                 tritonia_model **model);

// A number from the `metrics.json` of the job that has made the model, such as "test_loss".
tritonia_status tritonia_job_metric(const tritonia_model *model, const char *name, double *value);

// Keeps the weights fixed, and moves the model's first input to bring its first output nearest to
// `target`. That input holds the first guess, and gets the best one.
//
// `job` has `inverse_design.steps`, and any `inverse_design.loss` and `optimiser`. The bounds
// `lower` and `upper`, and the best `loss`, may each be null.
tritonia_status tritonia_inverse_design(const tritonia_model *model,
                                        const char *job,
                                        const tritonia_array *inputs,
                                        size_t input_count,
                                        const tritonia_array *target,
                                        const tritonia_array *lower,
                                        const tritonia_array *upper,
                                        double *loss);

// Sets how `tritonia_predict`, `tritonia_vjp`, `tritonia_jvp` and `tritonia_jacobian` run the model:
// `TRITONIA_TRAINING` or `TRITONIA_INFERENCE`.
//
// Until it is called, they run it in inference, but `tritonia_apply_gradient` moves running
// statistics as in training. If those have seen no batch yet, it sets them and takes no step.
tritonia_status tritonia_model_set_mode(tritonia_model *model,
                                        int32_t mode);

// Reads a model file: Tritonia's own, ONNX, or athena's text or JSON. `*model` is null on failure.
tritonia_status tritonia_model_load(const char *path, tritonia_model **model);

// Makes a model from the text of a job without `[data]`. `*model` is null on failure.
//
// `inputs` gives the type and shape of each input of `model.layers`, with a batch of any length;
// their data is not read. `model.file` needs none, and must fit any that are given.
tritonia_status tritonia_model_build(const char *job,
                                     const tritonia_array *inputs,
                                     size_t input_count,
                                     tritonia_model **model);

// Makes a model that starts equal to `model`, optimiser included, and then trains on its own.
tritonia_status tritonia_model_copy(const tritonia_model *model, tritonia_model **copy);

// Writes a model file, which is ONNX if `path` ends in `.onnx`. The optimiser is left out.
tritonia_status tritonia_model_save(const tritonia_model *model, const char *path);

// Frees a model. Null, or one that has been freed, is left alone.
void tritonia_model_free(tritonia_model *model);

// Spreads each later call over `count` threads, the caller's included. At first that is 1, and no
// thread is started. Results have the same bits for any count.
tritonia_status tritonia_model_set_threads(tritonia_model *model, int32_t count);

// Copies all trainable parameters to a vector, whose length `tritonia_model_counts` gives.
tritonia_status tritonia_get_parameters(const tritonia_model *model,
                                        const tritonia_array *parameters);

// The inverse of `tritonia_get_parameters`. In `TRITONIA_TRAINING`, it is taken for a step of the
// caller's own optimiser, and moves running statistics as `tritonia_apply_gradient` does.
tritonia_status tritonia_set_parameters(tritonia_model *model, const tritonia_array *parameters);

// Copies the parameter or buffer at `path` to an array of its shape.
tritonia_status tritonia_get_parameter(const tritonia_model *model,
                                       const char *path,
                                       const tritonia_array *values);

// Stops the training of the parameters at or under `path`, or of all for "". With `frozen` 0 it
// undoes that. Frozen ones are no part of the vector of parameters.
tritonia_status tritonia_freeze(tritonia_model *model, const char *path, int32_t frozen);

// Reads a model file that holds a potential. `*potential` is null on failure.
tritonia_status tritonia_potential_load(const char *path, tritonia_potential **potential);

// Makes a second handle of the same potential, which is freed on its own.
tritonia_status tritonia_potential_copy(const tritonia_potential *potential,
                                        tritonia_potential **copy);

// Frees a potential. Null, or one that has been freed, is left alone.
void tritonia_potential_free(tritonia_potential *potential);

// As `tritonia_model_set_threads`.
tritonia_status tritonia_potential_set_threads(tritonia_potential *potential, int32_t count);

// States that ghosts cover all atoms within `width` of a local atom, which
// `tritonia_potential_evaluate_domain` needs to know. It refuses less than one cut-off, or where a
// ghost has no owner, less than the cut-off times the depth.
tritonia_status tritonia_potential_set_halo(tritonia_potential *potential, double width);

// Gives the distance within which atoms are neighbours, and how many such steps away an atom can
// affect another's energy. Each may be null.
tritonia_status tritonia_potential_range(const tritonia_potential *potential,
                                         double *cutoff,
                                         size_t *depth);

// Gives the uncertainty beyond which an atom is far outside the training data, or 0 if the
// potential has no uncertainties.
tritonia_status tritonia_potential_uncertainty_limit(const tritonia_potential *potential,
                                                     double *limit);

// Sets whether the next atom beyond that limit gets a line on standard error. At first it does, once.
tritonia_status tritonia_potential_set_warnings(tritonia_potential *potential,
                                                int32_t warns);

// Gives the atomic number of a symbol, such as "Si", and fails unless the potential was trained on it.
tritonia_status tritonia_potential_element(const tritonia_potential *potential,
                                           const char *symbol,
                                           int32_t *number);

// Evaluates a structure, whose neighbours it finds itself.
//
// `numbers` are atomic numbers, `[atoms]`, and `positions` are Cartesian, `[atoms, 3]`. `cell` has a
// vector in each row, `[3, 3]`, or is null for open space. `periodic`, `[3]`, says along which of
// them the atoms repeat, or is null for all. `results` holds an array, or none, at
// `TRITONIA_ENERGY`, `TRITONIA_FORCES` and so on, as far as `result_count` reaches.
tritonia_status tritonia_potential_evaluate(const tritonia_potential *potential,
                                            const tritonia_array *numbers,
                                            const tritonia_array *positions,
                                            const tritonia_array *cell,
                                            const tritonia_array *periodic,
                                            const tritonia_array *results,
                                            size_t result_count);

// Evaluates the local atoms of a simulation from its own neighbour list.
//
// `numbers` and `positions` cover the local atoms and then the ghosts. `pairs`, `[pairs, 2]`, is a
// full list of each atom with each neighbour, in any order, and may reach beyond the cut-off.
// `owners`, `[ghosts]`, gives the local atom that each ghost is an image of, or `first_index - 1`
// for none; it is null if there are no ghosts. Atoms count from `first_index`, which is 0 or 1.
// With ghosts, call `tritonia_potential_set_halo` first.
//
// The energy is that of the local atoms. The force on a ghost is added to its owner's, or if it has
// none, is left for the caller to pass on. There is a virial, but no stress.
tritonia_status tritonia_potential_evaluate_domain(const tritonia_potential *potential,
                                                   const tritonia_array *numbers,
                                                   const tritonia_array *positions,
                                                   const tritonia_array *pairs,
                                                   const tritonia_array *owners,
                                                   int32_t first_index,
                                                   const tritonia_array *results,
                                                   size_t result_count);

// As `tritonia_potential_evaluate_domain`, from lists that it does not copy. It allocates nothing
// once it has met such numbers of atoms and neighbours.
tritonia_status tritonia_potential_evaluate_lists(const tritonia_potential *potential,
                                                  const tritonia_lists *lists,
                                                  const tritonia_array *results,
                                                  size_t result_count);

// Gives the numbers of inputs, of outputs and of trainable elements. Each may be null.
tritonia_status tritonia_model_counts(const tritonia_model *model,
                                      size_t *inputs,
                                      size_t *outputs,
                                      size_t *parameters);

// Gives the name of an input, counted from 0, and its type and shape, in which a length may be
// `TRITONIA_FREE`. Each may be null. The name lives as long as the model.
tritonia_status tritonia_model_input(const tritonia_model *model,
                                     size_t index,
                                     const char **name,
                                     tritonia_array *form);

// Gives the name of an output, counted from 0, and the type and shape that it has for `inputs`.
// Each may be null, and without `form` no inputs are needed. The name lives as long as the model.
//
// The data of the inputs is read only if it decides the shape.
tritonia_status tritonia_model_output(const tritonia_model *model,
                                      size_t index,
                                      const tritonia_array *inputs,
                                      size_t input_count,
                                      const char **name,
                                      tritonia_array *form);

// Calls `procedure` once, and makes a model of what it computes. `*model` is null on failure.
//
// `inputs` gives the type and shape of each input; their data is not read. An axis longer than 1
// may later have any length that the procedure's operations allow.
tritonia_status tritonia_trace(tritonia_procedure procedure,
                               void *data,
                               const tritonia_array *inputs,
                               size_t input_count,
                               tritonia_model **model);

// The operation of this name, with NumPy's rules. The manual lists the names and their arguments.
// An operation with several results gives a list.
tritonia_tensor tritonia_apply(const char *name, const tritonia_tensor *operands, size_t count);

// The outputs of `model`: one tensor, or a list of several.
//
// The traced model shares its weights with `model`, so that training either one trains both.
tritonia_tensor tritonia_call(const tritonia_model *model,
                              const tritonia_tensor *inputs,
                              size_t input_count);

// A copy of the array as it is now, which becomes part of the model.
tritonia_tensor tritonia_constant(const tritonia_array *array);

// A parameter of the model with the path `name`, which starts as a copy of the array. A second call
// with that name gives the same parameter.
tritonia_tensor tritonia_trainable(const tritonia_array *array, const char *name);

// A number, which takes the precision of the tensor that it meets.
tritonia_tensor tritonia_real(double value);

// A whole number, an axis, a length, or 0 or 1 for a flag.
tritonia_tensor tritonia_integer(int64_t value);

// A word, such as "same". Null stands for an option that is left out.
tritonia_tensor tritonia_word(const char *word);

// A list: a shape, several axes, tensors to join, or the results of a procedure.
tritonia_tensor tritonia_list(const tritonia_tensor *items, size_t count);

// An item of a list, counted from 0. A tensor is its own only item.
tritonia_tensor tritonia_item(tritonia_tensor items, size_t index);

// A procedure, as the operand of a loop or a solver.
tritonia_tensor tritonia_procedure_of(tritonia_procedure procedure, void *data);

// The number of a tensor's axes, or -1 on failure.
int64_t tritonia_rank(tritonia_tensor tensor);

// The length of an axis, or -1 on failure. The model then takes no other length there. The
// operation "length" gives one that stays free.
int64_t tritonia_length(tritonia_tensor tensor, int64_t axis);

// Makes the trace fail with this message, and gives 0.
tritonia_tensor tritonia_refuse(const char *message);

// Whether this thread is inside a procedure that is being traced.
int32_t tritonia_is_tracing(void);

// Replaces the loss and the optimiser with those of a job that has only `seed`, `[train]` and
// `[optimiser]`. A loaded model starts with the mean squared error, and Adam at a rate of 0.001.
tritonia_status tritonia_set_training(tritonia_model *model, const char *job);

// Takes one step of the optimiser on this batch. `loss`, which may be null, is from before the step.
tritonia_status tritonia_train_step(tritonia_model *model,
                                    const tritonia_array *inputs,
                                    size_t input_count,
                                    const tritonia_array *targets,
                                    size_t output_count,
                                    double *loss);

// Takes one step of the optimiser that lowers the mean of the model's first output, such as that of
// a traced loss. `loss`, which may be null, is from before the step.
tritonia_status tritonia_minimise(tritonia_model *model,
                                  const tritonia_array *inputs,
                                  size_t input_count,
                                  double *loss);

// Replaces the loss with a copy of `loss`, a model from a prediction and its target to the terms of
// a loss or to their mean. The optimiser goes on as it was.
tritonia_status tritonia_set_loss(tritonia_model *model, const tritonia_model *loss);

// Trains for some epochs over these samples. Where `epochs` or `batch_size` is 0, the job's holds.
// `loss`, which may be null, is the mean over the last epoch. A run that ends with a loss far above
// its first is `TRITONIA_FAILED`, and keeps its steps.
tritonia_status tritonia_train(tritonia_model *model,
                               const tritonia_array *inputs,
                               size_t input_count,
                               const tritonia_array *targets,
                               size_t output_count,
                               size_t epochs,
                               size_t batch_size,
                               double *loss);

// Measures the model on these samples. `measure` is "loss", or a metric that the job lists.
tritonia_status tritonia_evaluate(const tritonia_model *model,
                                  const tritonia_array *inputs,
                                  size_t input_count,
                                  const tritonia_array *targets,
                                  size_t output_count,
                                  const char *measure,
                                  double *value);

// Takes one step of the optimiser along the caller's gradient, such as a sum of the
// `parameter_gradient`s of `tritonia_vjp` over the steps of an adjoint, or over MPI ranks.
//
// Running statistics move too, towards the batches of those calls that were not made in
// `TRITONIA_INFERENCE`. A model with dropout needs `tritonia_model_set_mode` first.
tritonia_status tritonia_apply_gradient(tritonia_model *model, const tritonia_array *gradient);

// Writes the weights and the optimiser's state, for a run that is to be restarted.
tritonia_status tritonia_save_checkpoint(const tritonia_model *model, const char *path);

// Reads a checkpoint into a model that was set up as the saved one was. Training then goes on
// bit for bit.
tritonia_status tritonia_restore_checkpoint(tritonia_model *model, const char *path);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TRITONIA_H */


// `TRITONIA_APPLY("add", x, y)` counts the operands of tritonia_apply. It needs C99, and not C++.
#define TRITONIA_APPLY(name, ...) \
    tritonia_apply(name, (tritonia_tensor[]){__VA_ARGS__}, \
                   sizeof((tritonia_tensor[]){__VA_ARGS__}) / sizeof(tritonia_tensor))
