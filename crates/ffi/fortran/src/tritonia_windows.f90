!> Padding, convolution and pooling. A size is one number, or one for each axis of the grid.
module tritonia_windows
  use tritonia_tensor, only: apply, axis, flag, list, numbers, operand, rank_of, tensor_type, word
  implicit none (type, external)
  private
  public :: pad, conv, max_pool, avg_pool

contains

  !> `mode` is "constant", with `value` or 0, "circular", "reflect", "replicate" or "symmetric".
  type(tensor_type) function pad(x, dim, before, after, mode, value) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim, before, after
    character(*), intent(in), optional :: mode
    class(*), intent(in), optional :: value
    type(tensor_type), allocatable :: widths(:)
    integer :: i

    y = axis(x, dim)
    allocate (widths(rank_of(x)))
    do i = 1, size(widths)
      widths(size(widths) + 1 - i) = numbers(merge([after, before], [0, 0], i == dim))
    end do
    y = apply("pad", [x, list(widths), word(mode, "constant"), operand(value)])
  end function pad

  !> Of `x(nx, .., channels, samples)` with `kernel(kx, .., channels, filters)`, which is not mirrored.
  type(tensor_type) function conv(x, kernel, stride, padding, dilation, mode) result(y)
    type(tensor_type), intent(in) :: x, kernel
    integer, intent(in), optional :: stride(..), dilation(..)
    character(*), intent(in), optional :: padding, mode

    y = apply("conv", [x, kernel, numbers(stride, 1), word(padding, "valid"), numbers(dilation, 1), &
      word(mode, "zeros")])
  end function conv

  type(tensor_type) function max_pool(x, pool_size, stride, padding, mode) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: pool_size(..)
    integer, intent(in), optional :: stride(..)
    character(*), intent(in), optional :: padding, mode

    y = apply("max_pool", [x, numbers(pool_size), numbers(stride), word(padding, "valid"), operand(1), &
      word(mode, "zeros")])
  end function max_pool

  type(tensor_type) function avg_pool(x, pool_size, stride, padding, mode) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: pool_size(..)
    integer, intent(in), optional :: stride(..)
    character(*), intent(in), optional :: padding, mode

    y = apply("avg_pool", [x, numbers(pool_size), numbers(stride), word(padding, "valid"), operand(1), &
      word(mode, "zeros"), flag(), flag(.true.)])
  end function avg_pool

end module tritonia_windows
