!> Reductions, running sums and sorting along a dimension.
!>
!> Without `dim` a reduction takes all elements. With `keep`, its dimensions stay, with length 1.
module tritonia_reductions
  use tritonia_tensor, only: apply, axis, flag, operand, tensor_type
  implicit none (type, external)
  private
  public :: sum, product, maxval, minval, norm2, any, all, count, mean, maxloc, minloc, cumsum, &
    softmax, sort, argsort

  interface sum
    module procedure sum_of
  end interface sum
  interface product
    module procedure product_of
  end interface product
  interface maxval
    module procedure maxval_of
  end interface maxval
  interface minval
    module procedure minval_of
  end interface minval
  interface norm2
    module procedure norm2_of
  end interface norm2
  interface any
    module procedure any_of
  end interface any
  interface all
    module procedure all_of
  end interface all
  interface count
    module procedure count_of
  end interface count
  interface maxloc
    module procedure maxloc_of
  end interface maxloc
  interface minloc
    module procedure minloc_of
  end interface minloc

contains

  type(tensor_type) function sum_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("sum", [x, axis(x, dim), flag(keep)])
  end function sum_of

  type(tensor_type) function product_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("prod", [x, axis(x, dim), flag(keep)])
  end function product_of

  type(tensor_type) function maxval_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("max", [x, axis(x, dim), flag(keep)])
  end function maxval_of

  type(tensor_type) function minval_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("min", [x, axis(x, dim), flag(keep)])
  end function minval_of

  type(tensor_type) function norm2_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("vector_norm", [x, axis(x, dim), flag(keep)])
  end function norm2_of

  type(tensor_type) function any_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("any", [x, axis(x, dim), flag(keep)])
  end function any_of

  type(tensor_type) function all_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("all", [x, axis(x, dim), flag(keep)])
  end function all_of

  type(tensor_type) function count_of(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("count_nonzero", [x, axis(x, dim), flag(keep)])
  end function count_of

  type(tensor_type) function mean(x, dim, keep) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: dim
    logical, intent(in), optional :: keep

    y = apply("mean", [x, axis(x, dim), flag(keep)])
  end function mean

  type(tensor_type) function maxloc_of(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("add", [apply("argmax", [x, axis(x, dim)]), operand(1)])
  end function maxloc_of

  type(tensor_type) function minloc_of(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("add", [apply("argmin", [x, axis(x, dim)]), operand(1)])
  end function minloc_of

  !> The positions that sort each line, from 1.
  type(tensor_type) function argsort(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("add", [apply("argsort", [x, axis(x, dim)]), operand(1)])
  end function argsort

  type(tensor_type) function cumsum(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("cumulative_sum", [x, axis(x, dim)])
  end function cumsum

  type(tensor_type) function softmax(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("softmax", [x, axis(x, dim)])
  end function softmax

  type(tensor_type) function sort(x, dim) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: dim

    y = apply("sort", [x, axis(x, dim)])
  end function sort

end module tritonia_reductions
