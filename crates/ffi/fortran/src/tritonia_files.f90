!> Reading data files, and logging for TensorBoard.
!>
!> They are apart from `tritonia`, since names such as `read_array` may be a program's own.
module tritonia_files
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int32_t, c_int64_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use tritonia_arrays, only: array_view, fortran_shape, view
  use tritonia_c, only: report, to_c
  implicit none (type, external)
  private
  public :: shape_in_file, read_array, log_scalar

  !> Fills an array that has the shape of the one in the file. `name` picks a variable, or "u,v" two.
  interface read_array
    module procedure read_real32, read_real64, read_int32, read_int64
  end interface read_array

  !> Adds a point to the curve `name` of the run in `folder`.
  interface log_scalar
    module procedure log_real32, log_real64
  end interface log_scalar

  interface
    integer(c_int32_t) function tritonia_array_in_file(path, name, form) bind(c)
      import :: array_view, c_char, c_int32_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
      character(kind=c_char), intent(in), optional :: name(*)
      type(array_view), intent(out) :: form
    end function tritonia_array_in_file

    integer(c_int32_t) function tritonia_read_array(path, name, array) bind(c)
      import :: array_view, c_char, c_int32_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
      character(kind=c_char), intent(in), optional :: name(*)
      type(array_view), intent(in), target :: array
    end function tritonia_read_array

    integer(c_int32_t) function tritonia_log_scalar(folder, name, number, step) bind(c)
      import :: c_char, c_double, c_int32_t, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: folder(*), name(*)
      real(c_double), value :: number
      integer(c_int64_t), value :: step
    end function tritonia_log_scalar
  end interface

contains

  !> In Fortran's order, which is the reverse of NumPy's. It has no elements after a failure.
  function shape_in_file(path, name, stat, errmsg) result(lengths)
    character(*), intent(in) :: path
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: lengths(:)
    character(len=:, kind=c_char), allocatable :: variable
    type(array_view) :: form
    integer(c_int32_t) :: status

    if (present(name)) variable = to_c(name)
    status = tritonia_array_in_file(to_c(path), variable, form)
    call report(status, stat, errmsg)
    allocate (lengths(0))
    if (status == 0) lengths = fortran_shape(form)
  end function shape_in_file

  subroutine read_view(path, array, name, stat, errmsg)
    character(*), intent(in) :: path
    type(array_view), intent(in), target :: array
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(len=:, kind=c_char), allocatable :: variable

    if (present(name)) variable = to_c(name)
    call report(tritonia_read_array(to_c(path), variable, array), stat, errmsg)
  end subroutine read_view

  subroutine read_real32(path, array, name, stat, errmsg)
    character(*), intent(in) :: path
    real(real32), intent(out), target :: array(..)
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call read_view(path, view(array), name, stat, errmsg)
  end subroutine read_real32

  subroutine read_real64(path, array, name, stat, errmsg)
    character(*), intent(in) :: path
    real(real64), intent(out), target :: array(..)
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call read_view(path, view(array), name, stat, errmsg)
  end subroutine read_real64

  subroutine read_int32(path, array, name, stat, errmsg)
    character(*), intent(in) :: path
    integer(int32), intent(out), target :: array(..)
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call read_view(path, view(array), name, stat, errmsg)
  end subroutine read_int32

  subroutine read_int64(path, array, name, stat, errmsg)
    character(*), intent(in) :: path
    integer(int64), intent(out), target :: array(..)
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call read_view(path, view(array), name, stat, errmsg)
  end subroutine read_int64

  subroutine log_real64(folder, name, number, step, stat, errmsg)
    character(*), intent(in) :: folder, name
    real(real64), intent(in) :: number
    integer, intent(in) :: step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_log_scalar(to_c(folder), to_c(name), number, int(step, c_int64_t)), stat, errmsg)
  end subroutine log_real64

  subroutine log_real32(folder, name, number, step, stat, errmsg)
    character(*), intent(in) :: folder, name
    real(real32), intent(in) :: number
    integer, intent(in) :: step
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call log_real64(folder, name, real(number, real64), step, stat, errmsg)
  end subroutine log_real32

end module tritonia_files
