!> The library's functions, and the passage of text and errors. `tritonia.h` documents them.
!>
!> Lists of views are targets, so that a compiler does not take the arrays behind them as unchanged.
module tritonia_c
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_f_pointer, c_int32_t, c_int64_t, &
    c_null_char, c_ptr, c_size_t
  use tritonia_arrays, only: array_view
  implicit none (type, external)
  public
  private :: c_bool, c_char, c_double, c_f_pointer, c_int32_t, c_int64_t, c_null_char, c_ptr, c_size_t
  private :: array_view

  !> The values of `stat`, which is 0 on success.
  integer, parameter :: tritonia_bad_argument = 1, tritonia_bad_shape = 2, tritonia_failed = 3, &
    tritonia_internal_error = 4

  abstract interface
    integer(c_int32_t) function with_text(model, text) bind(c)
      import :: c_char, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: text(*)
    end function with_text

    integer(c_int32_t) function with_vector(model, vector) bind(c)
      import :: array_view, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: vector
    end function with_vector

    integer(c_int32_t) function loading(path, handle) bind(c)
      import :: c_char, c_int32_t, c_ptr
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: handle
    end function loading

    integer(c_int32_t) function copying(handle, copy) bind(c)
      import :: c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: copy
    end function copying

    integer(c_int32_t) function setting_threads(handle, count) bind(c)
      import :: c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: handle
      integer(c_int32_t), value :: count
    end function setting_threads

    subroutine freeing(handle) bind(c)
      import :: c_ptr
      implicit none (type, external)
      type(c_ptr), value :: handle
    end subroutine freeing
  end interface

  ! gfortran 12 drops `value` from the second call of one of these in a module: call each once.
  procedure(with_text), bind(c) :: tritonia_model_save, tritonia_set_training, &
    tritonia_save_checkpoint, tritonia_restore_checkpoint
  procedure(with_vector), bind(c) :: tritonia_get_parameters, tritonia_set_parameters, &
    tritonia_apply_gradient
  procedure(loading), bind(c) :: tritonia_model_load
  procedure(copying), bind(c) :: tritonia_model_copy
  procedure(setting_threads), bind(c) :: tritonia_model_set_threads
  procedure(freeing), bind(c) :: tritonia_model_free

  interface
    integer(c_int32_t) function tritonia_model_build(job, x, n, model) bind(c)
      import :: array_view, c_char, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: job(*)
      type(array_view), intent(in), target :: x(*)
      integer(c_size_t), value :: n
      type(c_ptr), intent(out) :: model
    end function tritonia_model_build

    integer(c_int32_t) function tritonia_model_set_mode(model, mode) bind(c)
      import :: c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_int32_t), value :: mode
    end function tritonia_model_set_mode

    integer(c_int32_t) function tritonia_get_parameter(model, path, values) bind(c)
      import :: array_view, c_char, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: path(*)
      type(array_view), intent(in), target :: values
    end function tritonia_get_parameter

    integer(c_int32_t) function tritonia_freeze(model, path, frozen) bind(c)
      import :: c_char, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int32_t), value :: frozen
    end function tritonia_freeze

    integer(c_int32_t) function tritonia_model_counts(model, inputs, outputs, parameters) bind(c)
      import :: c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_size_t), intent(out), optional :: inputs, outputs, parameters
    end function tritonia_model_counts

    integer(c_int32_t) function tritonia_model_input(model, index, name, form) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_size_t), value :: index
      type(c_ptr), intent(out), optional :: name
      type(array_view), intent(out), optional :: form
    end function tritonia_model_input

    integer(c_int32_t) function tritonia_model_output(model, index, x, n, name, form) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_size_t), value :: index, n
      type(array_view), intent(in), target, optional :: x(*)
      type(c_ptr), intent(out), optional :: name
      type(array_view), intent(out), optional :: form
    end function tritonia_model_output

    integer(c_int32_t) function tritonia_train_step(model, x, n, y, m, loss) bind(c)
      import :: array_view, c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), y(*)
      integer(c_size_t), value :: n, m
      real(c_double), intent(out), optional :: loss
    end function tritonia_train_step

    integer(c_int32_t) function tritonia_train(model, x, n, y, m, epochs, batch_size, loss) bind(c)
      import :: array_view, c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), y(*)
      integer(c_size_t), value :: n, m, epochs, batch_size
      real(c_double), intent(out), optional :: loss
    end function tritonia_train

    integer(c_int32_t) function tritonia_evaluate(model, x, n, y, m, measure, found) bind(c)
      import :: array_view, c_char, c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), y(*)
      integer(c_size_t), value :: n, m
      character(kind=c_char), intent(in) :: measure(*)
      real(c_double), intent(out) :: found
    end function tritonia_evaluate

    pure subroutine tritonia_fortran_predict(model, x, n, y, m, status) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), y(*)
      integer(c_size_t), value :: n, m
      integer(c_int32_t), intent(out) :: status
    end subroutine tritonia_fortran_predict

    pure subroutine tritonia_fortran_vjp(model, x, n, dy, m, dx, dp, status) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), dy(*)
      integer(c_size_t), value :: n, m
      type(array_view), intent(in), target, optional :: dx(*), dp
      integer(c_int32_t), intent(out) :: status
    end subroutine tritonia_fortran_vjp

    pure subroutine tritonia_fortran_jvp(model, x, dx, n, dy, m, status) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), dx(*), dy(*)
      integer(c_size_t), value :: n, m
      integer(c_int32_t), intent(out) :: status
    end subroutine tritonia_fortran_jvp

    pure subroutine tritonia_fortran_jacobian(model, x, n, output, input, matrix, status) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*), matrix
      integer(c_size_t), value :: n, output, input
      integer(c_int32_t), intent(out) :: status
    end subroutine tritonia_fortran_jacobian

    subroutine tritonia_fortran_stamp(model, stamp) bind(c)
      import :: c_int64_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_int64_t), intent(inout) :: stamp
    end subroutine tritonia_fortran_stamp

    pure logical(c_bool) function tritonia_fortran_is_outdated(model, stamp) bind(c)
      import :: c_bool, c_int64_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_int64_t), intent(in) :: stamp
    end function tritonia_fortran_is_outdated

    integer(c_int32_t) function tritonia_fortran_weight_size(model, bytes) bind(c)
      import :: c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      integer(c_size_t), intent(out) :: bytes
    end function tritonia_fortran_weight_size

    pure subroutine tritonia_fortran_error(buffer, room, length) bind(c)
      import :: c_char, c_size_t
      implicit none (type, external)
      character(kind=c_char), intent(out) :: buffer(*)
      integer(c_size_t), value :: room
      integer(c_size_t), intent(out) :: length
    end subroutine tritonia_fortran_error

    integer(c_size_t) function strlen(text) bind(c)
      import :: c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: text
    end function strlen
  end interface

contains

  !> Passes on the outcome of a call, as `allocate` does: without `stat`, a failure stops the program.
  pure recursive subroutine report(status, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = 0
    if (status /= 0) call report_failure(int(status), stat, errmsg)
  end subroutine report

  pure recursive subroutine report_failure(status, stat, errmsg)
    integer, intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), parameter :: bare = "has been copied bit for bit from one that has since been ", &
      remedy = ": copy it by an assignment to that variable alone, as in `b%net = a%net`"
    character(kind=c_char) :: nothing(1)
    integer(c_size_t) :: length

    call tritonia_fortran_error(nothing, 0_c_size_t, length)
    block
      character(len=length, kind=c_char) :: message

      call tritonia_fortran_error(message, len(message, c_size_t), length)
      if (status == tritonia_bad_shape) then
        call fail(status, message // " (with the batch first, then the other axes in reverse)", &
          stat, errmsg)
      else if (message == "`model` is null") then
        call fail(status, "the network is empty, or has layers that are not compiled: &
          &call `load`, `build` or `compile`", stat, errmsg)
      else if (message == "`potential` is null") then
        call fail(status, "the potential is empty: call `load`", stat, errmsg)
      else if (index(message, "`model` has been freed") == 1) then
        call fail(status, "the network " // bare // "freed or changed" // remedy, stat, errmsg)
      else if (index(message, "`potential` has been freed") == 1) then
        call fail(status, "the potential " // bare // "freed" // remedy, stat, errmsg)
      else
        call fail(status, message, stat, errmsg)
      end if
    end block
  end subroutine report_failure

  pure recursive subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. present(stat)) error stop "tritonia: " // message
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine fail

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len=len_trim(text) + 1, kind=c_char) :: to_c

    to_c = trim(text) // c_null_char
  end function to_c

  function from_c(start) result(text)
    type(c_ptr), intent(in) :: start
    character(:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)

    call c_f_pointer(start, characters, [strlen(start)])
    allocate (character(size(characters)) :: text)
    text = transfer(characters, text)
  end function from_c

end module tritonia_c
