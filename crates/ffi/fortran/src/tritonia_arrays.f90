!> Describes Fortran arrays to the library, without copying them.
module tritonia_arrays
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none (type, external)
  private
  public :: array_view, view, no_array, shape_only, fortran_shape, float32, float64, integer64

  integer, parameter :: max_rank = 10
  integer(c_int32_t), parameter :: float32 = 1, float64 = 2, integer32 = 3, integer64 = 4

  !> C's `tritonia_array`. Its axes are the Fortran array's in reverse.
  type, bind(c) :: array_view
    private
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, rank
    integer(c_int64_t) :: shape(max_rank), strides(max_rank)
  end type array_view

  !> In a list of views, a result that is not wanted, or a vector of zeros.
  type(array_view), parameter :: no_array = array_view(c_null_ptr, 0, 0, 0, 0)

  !> `view(x [, batch_first])` stands for an array or section of rank 0 to 7, which must have the
  !> `target` attribute. Its batch axis is the last, unless `batch_first` is true.
  interface view
    module procedure view_real32, view_real64, view_int32, view_int64
  end interface view

contains

  pure recursive function view_real32(x, batch_first) result(array)
    real(real32), intent(in), target :: x(..)
    integer(c_int32_t), parameter :: dtype = float32
    include "tritonia_view.inc"
  end function view_real32

  pure recursive function view_real64(x, batch_first) result(array)
    real(real64), intent(in), target :: x(..)
    integer(c_int32_t), parameter :: dtype = float64
    include "tritonia_view.inc"
  end function view_real64

  pure recursive function view_int32(x, batch_first) result(array)
    integer(int32), intent(in), target :: x(..)
    integer(c_int32_t), parameter :: dtype = integer32
    include "tritonia_view.inc"
  end function view_int32

  pure recursive function view_int64(x, batch_first) result(array)
    integer(int64), intent(in), target :: x(..)
    integer(c_int32_t), parameter :: dtype = integer64
    include "tritonia_view.inc"
  end function view_int64

  !> An array of this Fortran shape, without data.
  pure function shape_only(dtype, lengths) result(array)
    integer(c_int32_t), intent(in) :: dtype
    integer(int64), intent(in) :: lengths(:)
    type(array_view) :: array
    integer :: axis

    array = no_array
    array%dtype = dtype
    array%rank = size(lengths, kind=c_int32_t)
    do axis = 1, min(size(lengths), max_rank)
      array%shape(axis) = lengths(size(lengths) + 1 - axis)
    end do
  end function shape_only

  pure function fortran_shape(array) result(lengths)
    type(array_view), intent(in) :: array
    integer :: lengths(array%rank)

    lengths = int(array%shape(array%rank:1:-1))
  end function fortran_shape

  !> Adds a last Fortran axis, along which the second element is at `next`.
  pure subroutine add_axis(array, length, next)
    type(array_view), intent(inout) :: array
    integer(int64), intent(in) :: length
    type(c_ptr), intent(in) :: next

    array%rank = array%rank + 1_c_int32_t
    array%shape(array%rank) = length
    array%strides(array%rank) = transfer(next, 0_c_intptr_t) - transfer(array%data, 0_c_intptr_t)
    call move_last_to_front(array)
  end subroutine add_axis

  pure subroutine move_last_to_front(array)
    type(array_view), intent(inout) :: array
    integer :: axis

    do axis = array%rank - 1, 1, -1
      call swap(array%shape(axis), array%shape(axis + 1))
      call swap(array%strides(axis), array%strides(axis + 1))
    end do
  end subroutine move_last_to_front

  pure subroutine swap(a, b)
    integer(c_int64_t), intent(inout) :: a, b
    integer(c_int64_t) :: held

    held = a
    a = b
    b = held
  end subroutine swap

end module tritonia_arrays
