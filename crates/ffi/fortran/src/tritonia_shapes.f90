!> Making tensors, asking for their shapes, and rearranging their elements.
module tritonia_shapes
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use tritonia_arrays, only: view
  use tritonia_tensor, only: apply, axis, constant, length_of, list, numbers, operand, parameter_of, &
    rank_of, refused, tensor_type
  implicit none (type, external)
  private
  public :: tensor, trainable, size, shape, extent, reshape, transpose, permute, spread, cshift, flip
  public :: concat, stack, section, pick, gather, scatter_add

  !> A copy of an array as it is now, which becomes part of the model.
  interface tensor
    module procedure of_real32, of_real64, of_int32, of_int64
  end interface tensor
  !> A parameter of the model with this name, and these first values.
  interface trainable
    module procedure trainable32, trainable64
  end interface trainable
  interface size
    module procedure size_of
  end interface size
  interface shape
    module procedure shape_of
  end interface shape
  interface transpose
    module procedure transpose_of
  end interface transpose
  interface spread
    module procedure spread_of
  end interface spread
  interface cshift
    module procedure cshift_of
  end interface cshift
  interface reshape
    module procedure reshape_of, reshape_freely
  end interface reshape

contains

  type(tensor_type) function of_real32(array) result(y)
    real(real32), intent(in), target :: array(..)

    y = constant(view(array))
  end function of_real32

  type(tensor_type) function of_real64(array) result(y)
    real(real64), intent(in), target :: array(..)

    y = constant(view(array))
  end function of_real64

  type(tensor_type) function of_int32(array) result(y)
    integer(int32), intent(in), target :: array(..)

    y = constant(view(array))
  end function of_int32

  type(tensor_type) function of_int64(array) result(y)
    integer(int64), intent(in), target :: array(..)

    y = constant(view(array))
  end function of_int64

  type(tensor_type) function trainable32(array, name) result(y)
    real(real32), intent(in), target :: array(..)
    character(*), intent(in) :: name

    y = parameter_of(view(array), name)
  end function trainable32

  type(tensor_type) function trainable64(array, name) result(y)
    real(real64), intent(in), target :: array(..)
    character(*), intent(in) :: name

    y = parameter_of(view(array), name)
  end function trainable64

  !> The model then takes no other length there. `extent` leaves it free.
  integer function size_of(x, dim)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim

    if (present(dim)) then
      size_of = length_of(x, dim)
    else
      size_of = product(shape_of(x))
    end if
  end function size_of

  function shape_of(x) result(lengths)
    type(tensor_type), intent(in) :: x
    integer, allocatable :: lengths(:)
    integer :: dim

    allocate (lengths(rank_of(x)))
    do dim = 1, size(lengths)
      lengths(dim) = length_of(x, dim)
    end do
  end function shape_of

  !> A length that follows the input, for `reshape`, `spread`, `scatter_add` or arithmetic.
  type(tensor_type) function extent(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("length", [x, axis(x, dim)])
  end function extent

  !> One length may be -1, to take what remains.
  type(tensor_type) function reshape_of(x, shape) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: shape(:)

    y = apply("reshape", [x, numbers(shape)])
  end function reshape_of

  type(tensor_type) function reshape_freely(x, shape) result(y)
    type(tensor_type), intent(in) :: x, shape(:)

    y = apply("reshape", [x, list(shape(size(shape):1:-1))])
  end function reshape_freely

  !> Exchanges the first two dimensions.
  type(tensor_type) function transpose_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("matrix_transpose", [x])
  end function transpose_of

  !> Dimension `i` of the result is dimension `order(i)` of `x`.
  type(tensor_type) function permute(x, order) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: order(:)

    y = apply("permute_dims", [x, numbers(-order)])
    if (any(order < 1)) y = refused("permute: dimensions count from 1")
  end function permute

  type(tensor_type) function spread_of(x, dim, ncopies) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim
    class(*), intent(in) :: ncopies

    y = apply("expand_dims", [x, axis(x, dim, added=1)])
    y = apply("repeat", [y, operand(ncopies), operand(-dim)])
  end function spread_of

  type(tensor_type) function cshift_of(x, shift, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: shift
    integer, intent(in), optional :: dim

    y = axis(x, 1)
    if (present(dim)) y = axis(x, dim)
    y = apply("roll", [x, operand(-shift), y])
  end function cshift_of

  type(tensor_type) function flip(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("flip", [x, axis(x, dim)])
  end function flip

  type(tensor_type) function concat(parts, dim) result(y)
    type(tensor_type), intent(in) :: parts(:)
    integer, intent(in) :: dim

    if (size(parts) == 0) y = refused("concat: there is nothing to join")
    if (size(parts) > 0) y = apply("concat", [list(parts), axis(parts(1), dim)])
  end function concat

  !> Joins tensors of one shape along a new dimension.
  type(tensor_type) function stack(parts, dim) result(y)
    type(tensor_type), intent(in) :: parts(:)
    integer, intent(in) :: dim

    if (size(parts) == 0) y = refused("stack: there is nothing to join")
    if (size(parts) > 0) y = apply("stack", [list(parts), axis(parts(1), dim, added=1)])
  end function stack

  !> `first:last:stride` along `dim`. A negative bound counts from the end, where -1 is the last.
  type(tensor_type) function section(x, dim, first, last, stride) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim, first, last
    integer, intent(in), optional :: stride

    y = apply("section", [x, axis(x, dim), position(first), position(last), numbers(stride, 1)])
  end function section

  type(tensor_type) function position(bound) result(y)
    integer, intent(in) :: bound

    y = operand(bound - merge(1, 0, bound > 0))
    if (bound == 0) y = refused("positions count from 1, or from -1 at the end, but one is 0")
  end function position

  !> One position of `dim`, without that dimension.
  type(tensor_type) function pick(x, dim, index) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim, index

    y = apply("squeeze", [section(x, dim, index, index), operand(-dim)])
  end function pick

  !> As the vector subscript `indices` of `dim`.
  type(tensor_type) function gather(x, dim, indices) result(y)
    type(tensor_type), intent(in) :: x, indices
    integer, intent(in) :: dim

    y = apply("take", [x, apply("from_one", [indices, extent(x, dim)]), operand(-dim)])
  end function gather

  !> Adds each slice `i` along `dim` to the position `indices(i)` of `length` zeros.
  type(tensor_type) function scatter_add(x, dim, indices, length) result(y)
    type(tensor_type), intent(in) :: x, indices
    integer, intent(in) :: dim
    class(*), intent(in) :: length

    y = apply("from_one", [indices, operand(length)])
    y = apply("scatter_add", [x, y, operand(length), axis(x, dim)])
  end function scatter_add

end module tritonia_shapes
