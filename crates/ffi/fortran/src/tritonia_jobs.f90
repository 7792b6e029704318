!> Whole jobs, and inverse design.
module tritonia_jobs
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int32_t, c_loc, c_null_char, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tritonia_arrays, only: array_view, no_array
  use tritonia_c, only: fail, report, to_c, tritonia_bad_argument
  use tritonia_model, only: replace
  use tritonia_optimisers, only: loss_value, optimiser_type
  use tritonia_text, only: integer_text
  use tritonia_traced, only: model_with_tensors
  implicit none (type, external)
  private
  public :: model_with_jobs

  type, extends(model_with_tensors) :: model_with_jobs
  contains
    procedure :: run_job, metric
    procedure, private :: inverse_design_views
    generic :: inverse_design => inverse_design_views
  end type model_with_jobs

  interface
    integer(c_int32_t) function tritonia_run_job(job, keys, arrays, n, folder, overwrite, model) bind(c)
      import :: array_view, c_char, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: job(*)
      type(c_ptr), intent(in) :: keys(*)
      type(array_view), intent(in), target, optional :: arrays(*)
      integer(c_size_t), value :: n
      character(kind=c_char), intent(in), optional :: folder(*)
      integer(c_int32_t), value :: overwrite
      type(c_ptr), intent(out) :: model
    end function tritonia_run_job

    integer(c_int32_t) function tritonia_job_metric(model, name, found) bind(c)
      import :: c_char, c_double, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: found
    end function tritonia_job_metric

    integer(c_int32_t) function tritonia_inverse_design(model, job, x, n, goal, lower, upper, loss) bind(c)
      import :: array_view, c_char, c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: job(*)
      type(array_view), intent(in), target :: x(*), goal
      integer(c_size_t), value :: n
      type(array_view), intent(in), target, optional :: lower, upper
      real(c_double), intent(out), optional :: loss
    end function tritonia_inverse_design
  end interface

contains

  !> Runs any job, and becomes its model. `job` is its text, or a path that ends in `.toml`. Each of
  !> `keys` is set to its one of `arrays`, each of `settings` is a "KEY=VALUE", and `folder` gets the
  !> run's files.
  subroutine run_job(self, job, keys, arrays, settings, folder, overwrite, stat, errmsg)
    class(model_with_jobs), intent(inout) :: self
    character(*), intent(in) :: job
    character(*), intent(in), optional :: keys(:), settings(:), folder
    type(array_view), intent(in), target, contiguous, optional :: arrays(:)
    logical, intent(in), optional :: overwrite
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(len=:, kind=c_char), allocatable, target :: words
    type(array_view), allocatable, target :: given(:)
    character(len=:, kind=c_char), allocatable :: place
    type(c_ptr), allocatable :: starts(:)
    type(c_ptr) :: new
    integer(c_int32_t) :: status, replaces
    integer :: counts(3), first, i

    counts = 0
    if (present(keys)) counts(1) = size(keys)
    if (present(arrays)) counts(2) = size(arrays)
    if (present(settings)) counts(3) = size(settings)
    if (counts(1) /= counts(2)) then
      call fail(tritonia_bad_argument, "each of `keys` needs one of `arrays`", stat, errmsg)
      return
    end if
    allocate (starts(counts(1) + counts(3)))
    allocate (given(size(starts)), source=no_array)
    allocate (words, source=c_char_"")
    do i = 1, counts(1)
      words = words // to_c(keys(i))
      given(i) = arrays(i)
    end do
    do i = 1, counts(3)
      words = words // to_c(settings(i))
    end do
    first = 1
    do i = 1, size(starts)
      starts(i) = c_loc(words(first:first))
      first = first + index(words(first:), c_null_char)
    end do
    replaces = 0
    if (present(overwrite)) replaces = merge(1_c_int32_t, 0_c_int32_t, overwrite)
    if (present(folder)) place = to_c(folder)
    status = tritonia_run_job(to_c(job), starts, given, size(starts, kind=c_size_t), place, replaces, new)
    call replace(self, new, status, stat, errmsg)
  end subroutine run_job

  !> A figure of the job that has made the network, such as "test_loss".
  real(real64) function metric(self, name)
    class(model_with_jobs), intent(in) :: self
    character(*), intent(in) :: name

    call report(tritonia_job_metric(self%c_handle(), to_c(name), metric))
  end function metric

  !> Moves the first input from its first guess, to bring the first output nearest to `target`.
  subroutine inverse_design_views(self, target, input, steps, optimiser, lower, upper, loss_method, loss, &
    stat, errmsg)
    class(model_with_jobs), intent(in) :: self
    type(array_view), intent(in), target :: target
    type(array_view), intent(in), target, contiguous :: input(:)
    integer, intent(in) :: steps
    type(optimiser_type), intent(in), optional :: optimiser
    type(array_view), intent(in), target, optional :: lower, upper
    character(*), intent(in), optional :: loss_method
    real(real64), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character, parameter :: eol = new_line("a")
    character(:), allocatable :: job, keys

    keys = "learning_rate = 0.01"
    if (present(optimiser)) then
      if (allocated(optimiser%keys)) keys = optimiser%keys
    end if
    job = "optimiser = { " // keys // " }" // eol // "inverse_design.steps = " // integer_text(steps)
    if (present(loss_method)) job = job // eol // "inverse_design.loss = " // loss_value(loss_method)
    call report(tritonia_inverse_design(self%c_handle(), to_c(job), input, size(input, kind=c_size_t), &
      target, lower, upper, loss), stat, errmsg)
  end subroutine inverse_design_views

end module tritonia_jobs
