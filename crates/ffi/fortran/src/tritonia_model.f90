!> Making, describing and saving a network.
module tritonia_model
  use, intrinsic :: iso_c_binding, only: c_associated, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use tritonia_arrays, only: array_view, float32, fortran_shape, shape_only
  use tritonia_c, only: fail, from_c, report, to_c, tritonia_bad_argument, tritonia_bad_shape, &
    tritonia_freeze, tritonia_fortran_is_outdated, tritonia_fortran_stamp, tritonia_fortran_weight_size, &
    tritonia_model_build, tritonia_model_copy, tritonia_model_counts, tritonia_model_free, &
    tritonia_model_input, tritonia_model_load, tritonia_model_output, tritonia_model_save, &
    tritonia_model_set_mode, tritonia_model_set_threads, tritonia_restore_checkpoint, &
    tritonia_save_checkpoint, tritonia_set_training
  use tritonia_handles, only: adopt, assign_copy, handle_type, is_borrowed, release, stale
  use tritonia_optimisers, only: metric_name, optimiser_type, training_job
  use tritonia_sequence, only: added_type, append, examples, layer_type, layers_key, shape_mismatch
  use tritonia_text, only: integer_text
  implicit none (type, external)
  private
  public :: model_type, measure_name, replace, to_change

  integer(c_int32_t), parameter :: inference_mode = 1, training_mode = 2

  type :: model_type
    private
    type(handle_type) :: handle
    !> That of the network's latest change, as far as this variable has seen.
    integer(c_int64_t) :: stamp = 0
    !> Those added since the network was last made.
    type(layer_type) :: layers
    !> Those that `compile` has made it of.
    type(added_type), allocatable :: made_of(:)
    !> What `test` gives unless it is told.
    character(32) :: measure = "loss"
  contains
    procedure :: load, add, compile, set_training, set_threads, free
    procedure :: set_training_mode, set_inference_mode, freeze, unfreeze
    procedure :: save => save_model
    procedure :: save_checkpoint, restore_checkpoint
    procedure :: get_num_inputs, get_num_outputs, get_num_params
    procedure :: input_name, output_name, input_shape, output_shape
    procedure, non_overridable :: c_handle
    procedure, private :: build_for_shape, build_for_views, copy_from
    generic :: build => build_for_shape, build_for_views
    generic :: assignment(=) => copy_from
    final :: finalise
  end type model_type

contains

  !> Reads a model file: Tritonia's own, ONNX, or athena's text or JSON.
  subroutine load(self, path, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: new
    integer(c_int32_t) :: status

    status = tritonia_model_load(to_c(path), new)
    call replace(self, new, status, stat, errmsg)
  end subroutine load

  !> Makes the network of a job, whose layers take samples of this shape.
  subroutine build_for_shape(self, job, input_shape, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: job
    integer, intent(in), optional :: input_shape(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(array_view) :: inputs(1)

    if (present(input_shape)) inputs(1) = shape_only(float32, int([input_shape, 1], int64))
    call self%build_for_views(job, inputs(:merge(1, 0, present(input_shape))), stat, errmsg)
  end subroutine build_for_shape

  !> Makes the network of a job, whose layers take batches like these.
  subroutine build_for_views(self, job, inputs, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: job
    type(array_view), intent(in), target, contiguous :: inputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: new
    integer(c_int32_t) :: status

    status = tritonia_model_build(to_c(job), inputs, size(inputs, kind=c_size_t), new)
    call replace(self, new, status, stat, errmsg)
  end subroutine build_for_views

  subroutine replace(self, new, status, stat, errmsg)
    class(model_type), intent(inout) :: self
    type(c_ptr), intent(in) :: new
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (status == 0) call self%free()
    call adopt(self%handle, new, tritonia_model_free, status, stat, errmsg)
    if (status == 0) call tritonia_fortran_stamp(new, self%stamp)
  end subroutine replace

  !> Adds a layer for `compile`. The first must give its input's shape. A layer takes the result of the
  !> one before, or those of `input_list`, joined by `operator`.
  pure subroutine add(self, layer, input_list, operator)
    class(model_type), intent(inout) :: self
    type(layer_type), intent(in) :: layer
    integer, intent(in), optional :: input_list(:)
    character(*), intent(in), optional :: operator

    call append(self%layers, layer, input_list, operator)
  end subroutine add

  !> Makes the network from the layers that have been added, with weights of the kind `precision`.
  !> If there are none, it gives the present network a new loss and optimiser.
  subroutine compile(self, optimiser, loss_method, accuracy_method, batch_size, seed, precision, &
    stat, errmsg)
    class(model_type), intent(inout) :: self
    type(optimiser_type), intent(in), optional :: optimiser
    character(*), intent(in), optional :: loss_method, accuracy_method
    integer, intent(in), optional :: batch_size, seed, precision
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: job
    integer :: bytes, status

    bytes = 0
    if (present(precision)) then
      if (precision /= real32 .and. precision /= real64) then
        call fail(tritonia_bad_argument, "`precision` must be `real32` or `real64`", stat, errmsg)
        return
      end if
      bytes = merge(8, 4, precision == real64)
    end if
    job = training_job(optimiser, loss_method, accuracy_method, batch_size, seed)
    if (allocated(self%layers%items)) then
      call compile_layers(self, job, bytes, stat, errmsg)
    else
      call compile_again(self, job, bytes, stat, errmsg)
    end if
    status = 0
    if (present(stat)) status = stat
    if (status == 0 .and. present(accuracy_method)) self%measure = metric_name(accuracy_method)
  end subroutine compile

  !> `bytes` are those of a weight, or 0 if they are not stated.
  subroutine compile_layers(self, training, bytes, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: training
    integer, intent(in) :: bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character, parameter :: eol = new_line("a")
    character(:), allocatable :: message
    type(added_type), allocatable :: added(:)

    if (c_associated(self%handle%pointer)) then
      self%layers = layer_type()
      call fail(tritonia_bad_argument, "layers cannot be added to a network that has been made: &
        &call `free` and add them all", stat, errmsg)
    else if (.not. allocated(self%layers%input_shape)) then
      call fail(tritonia_bad_argument, "the first layer needs `num_inputs` or `input_shape`", &
        stat, errmsg)
    else if (self%layers%fault /= "") then
      call fail(tritonia_bad_argument, trim(self%layers%fault), stat, errmsg)
    else
      message = shape_mismatch(self%layers)
      allocate (added, source=self%layers%added)
      if (message /= "") then
        call fail(tritonia_bad_shape, message, stat, errmsg)
      else
        call self%build(layers_key(self%layers, self%layers%items) // eol // training // eol // 'dtype = "' &
          // merge("f64", "f32", bytes == 8) // '"', examples(self%layers, self%layers%input_shape), &
          stat, errmsg)
        if (c_associated(self%handle%pointer)) call move_alloc(added, self%made_of)
      end if
    end if
  end subroutine compile_layers

  subroutine compile_again(self, training, bytes, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: training
    integer, intent(in) :: bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_size_t) :: own

    if (tritonia_fortran_weight_size(self%c_handle(), own) /= 0) own = 0
    if (bytes /= 0 .and. own /= 0 .and. own /= bytes) then
      call fail(tritonia_bad_argument, "`precision` cannot change a network that has been made: &
        &`build` it from a job with `model.file` and `dtype`", stat, errmsg)
    else
      call self%set_training(training, stat, errmsg)
    end if
  end subroutine compile_again

  !> Replaces the loss and the optimiser with those of a job.
  subroutine set_training(self, job, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: job
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status

    status = tritonia_set_training(to_change(self), to_c(job))
    if (status == 0) self%measure = "loss"
    call report(status, stat, errmsg)
  end subroutine set_training

  !> From now on, predictions and their derivatives have dropout, and each batch's own statistics.
  subroutine set_training_mode(self, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_model_set_mode(to_change(self), training_mode), stat, errmsg)
  end subroutine set_training_mode

  !> From now on, they have no dropout, and stored statistics that `update` leaves as they are.
  subroutine set_inference_mode(self, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_model_set_mode(to_change(self), inference_mode), stat, errmsg)
  end subroutine set_inference_mode

  !> Stops the training of the `layer` of this number, of the parameters under `path`, or of all.
  subroutine freeze(self, layer, path, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer, intent(in), optional :: layer
    character(*), intent(in), optional :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_frozen(self, 1_c_int32_t, layer, path, stat, errmsg)
  end subroutine freeze

  subroutine unfreeze(self, layer, path, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer, intent(in), optional :: layer
    character(*), intent(in), optional :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call set_frozen(self, 0_c_int32_t, layer, path, stat, errmsg)
  end subroutine unfreeze

  subroutine set_frozen(self, frozen, layer, path, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer(c_int32_t), intent(in) :: frozen
    integer, intent(in), optional :: layer
    character(*), intent(in), optional :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: place
    integer(c_int32_t) :: status
    integer :: layers, position

    place = ""
    if (present(path)) place = path
    if (.not. present(layer)) then
      call report(tritonia_freeze(to_change(self), to_c(place), frozen), stat, errmsg)
      return
    end if
    layers = 0
    if (allocated(self%made_of)) layers = size(self%made_of)
    if (layer < 1 .or. layer > layers) then
      call fail(tritonia_bad_argument, "`layer` is " // integer_text(layer) // ", but `add` has given " &
        // integer_text(layers) // " layers: any network takes a `path`", stat, errmsg)
      return
    end if
    if (present(path)) place = "." // place
    status = 0
    do position = self%made_of(layer)%first, self%made_of(layer)%last
      status = tritonia_freeze(to_change(self), to_c(integer_text(position) // place), frozen)
      if (status /= 0) exit
    end do
    call report(status, stat, errmsg)
  end subroutine set_frozen

  !> Spreads each later call over this many threads, the caller's included.
  subroutine set_threads(self, count, stat, errmsg)
    class(model_type), intent(inout) :: self
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_model_set_threads(self%c_handle(), int(count, c_int32_t)), stat, errmsg)
  end subroutine set_threads

  !> Writes a model file, which is ONNX if `path` ends in `.onnx`.
  subroutine save_model(self, path, stat, errmsg)
    class(model_type), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_model_save(self%c_handle(), to_c(path)), stat, errmsg)
  end subroutine save_model

  !> Writes the weights and the optimiser's state.
  subroutine save_checkpoint(self, path, stat, errmsg)
    class(model_type), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_save_checkpoint(self%c_handle(), to_c(path)), stat, errmsg)
  end subroutine save_checkpoint

  !> Reads a checkpoint into a network that was set up as the saved one was.
  subroutine restore_checkpoint(self, path, stat, errmsg)
    class(model_type), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_restore_checkpoint(to_change(self), to_c(path)), stat, errmsg)
  end subroutine restore_checkpoint

  integer function get_num_inputs(self)
    class(model_type), intent(in) :: self
    integer(c_size_t) :: count

    call report(tritonia_model_counts(self%c_handle(), inputs=count))
    get_num_inputs = int(count)
  end function get_num_inputs

  integer function get_num_outputs(self)
    class(model_type), intent(in) :: self
    integer(c_size_t) :: count

    call report(tritonia_model_counts(self%c_handle(), outputs=count))
    get_num_outputs = int(count)
  end function get_num_outputs

  integer function get_num_params(self)
    class(model_type), intent(in) :: self
    integer(c_size_t) :: count

    call report(tritonia_model_counts(self%c_handle(), parameters=count))
    get_num_params = int(count)
  end function get_num_params

  function input_name(self, number) result(name)
    class(model_type), intent(in) :: self
    integer, intent(in) :: number
    character(:), allocatable :: name
    type(c_ptr) :: start

    call report(tritonia_model_input(self%c_handle(), number - 1_c_size_t, name=start))
    name = from_c(start)
  end function input_name

  function output_name(self, number) result(name)
    class(model_type), intent(in) :: self
    integer, intent(in) :: number
    character(:), allocatable :: name
    type(c_ptr) :: start

    call report(tritonia_model_output(self%c_handle(), number - 1_c_size_t, n=0_c_size_t, name=start))
    name = from_c(start)
  end function output_name

  !> With the batch last, and -1 for a length that is free.
  function input_shape(self, number) result(lengths)
    class(model_type), intent(in) :: self
    integer, intent(in) :: number
    integer, allocatable :: lengths(:)
    type(array_view) :: form

    call report(tritonia_model_input(self%c_handle(), number - 1_c_size_t, form=form))
    lengths = fortran_shape(form)
  end function input_shape

  !> For such inputs, with the batch last.
  function output_shape(self, number, inputs) result(lengths)
    class(model_type), intent(in) :: self
    integer, intent(in) :: number
    type(array_view), intent(in), target, contiguous :: inputs(:)
    integer, allocatable :: lengths(:)
    type(array_view) :: form

    call report(tritonia_model_output(self%c_handle(), number - 1_c_size_t, inputs, &
      size(inputs, kind=c_size_t), form=form))
    lengths = fortran_shape(form)
  end function output_shape

  !> The `tritonia_model *`, for a part of the program that is in C.
  pure recursive type(c_ptr) function c_handle(self)
    class(model_type), intent(in) :: self

    c_handle = c_null_ptr
    if (.not. allocated(self%layers%items)) c_handle = current(self)
  end function c_handle

  !> A copy of the variable's bits stands for the network as that was, and is lost when it changes.
  pure recursive type(c_ptr) function current(self)
    class(model_type), intent(in) :: self

    current = self%handle%pointer
    if (.not. c_associated(current)) return
    if (tritonia_fortran_is_outdated(current, self%stamp)) current = stale()
  end function current

  !> The handle for a call that changes the network. One that is borrowed is copied first.
  type(c_ptr) function to_change(self)
    class(model_type), intent(inout) :: self

    to_change = self%c_handle()
    if (.not. c_associated(to_change, self%handle%pointer)) return
    if (is_borrowed(self%handle)) then
      call assign_copy(self%handle, to_change, tritonia_model_copy, tritonia_model_free)
    end if
    to_change = self%handle%pointer
    call tritonia_fortran_stamp(to_change, self%stamp)
  end function to_change

  pure function measure_name(self, measure) result(name)
    class(model_type), intent(in) :: self
    character(*), intent(in), optional :: measure
    character(:), allocatable :: name

    name = trim(self%measure)
    if (present(measure)) name = metric_name(measure)
  end function measure_name

  !> A copy has the same weights and optimiser, and then trains on its own.
  impure elemental subroutine copy_from(self, other)
    class(model_type), intent(inout) :: self
    class(model_type), intent(in) :: other

    call assign_copy(self%handle, current(other), tritonia_model_copy, tritonia_model_free)
    call tritonia_fortran_stamp(self%handle%pointer, self%stamp)
    self%layers = other%layers
    if (allocated(other%made_of)) then
      self%made_of = other%made_of
    else if (allocated(self%made_of)) then
      deallocate (self%made_of)
    end if
    self%measure = other%measure
  end subroutine copy_from

  !> Empties the network now, rather than when it goes out of scope.
  impure elemental subroutine free(self)
    class(model_type), intent(inout) :: self

    call release(self%handle, tritonia_model_free)
    self%layers = layer_type()
    if (allocated(self%made_of)) deallocate (self%made_of)
    self%measure = "loss"
  end subroutine free

  impure elemental subroutine finalise(self)
    type(model_type), intent(inout) :: self

    call release(self%handle, tritonia_model_free)
  end subroutine finalise

end module tritonia_model
