!> Derivatives of a tensor by any that it has been computed from. Each is a tensor, and so has its own.
module tritonia_derivatives
  use tritonia_tensor, only: apply, length_of, numbers, operand, rank_of, refused, tensor_type
  use tritonia_text, only: integer_text
  implicit none (type, external)
  private
  public :: grad, tangent, jacobian, partial, laplacian

contains

  !> The gradient of `sum(y)`, or of `sum(weights*y)`, in the shape of `x`.
  type(tensor_type) function grad(y, x, weights) result(dy)
    type(tensor_type), intent(in) :: y, x
    class(*), intent(in), optional :: weights

    dy = apply("grad", [y, x, operand(weights)])
  end function grad

  !> The rate of change of `y` as `x` moves along `direction`.
  type(tensor_type) function tangent(y, x, direction) result(dy)
    type(tensor_type), intent(in) :: y, x
    class(*), intent(in) :: direction

    dy = apply("tangent", [y, x, operand(direction)])
  end function tangent

  !> All first derivatives, with the dimensions of `y` and then those of `x`.
  type(tensor_type) function jacobian(y, x) result(dy)
    type(tensor_type), intent(in) :: y, x
    integer :: i, of_x, of_y

    of_x = rank_of(x)
    of_y = rank_of(y)
    dy = apply("jacobian", [y, x])
    dy = apply("permute_dims", [dy, numbers([(-of_x - i, i=1, of_y), (-i, i=1, of_x)])])
  end function jacobian

  !> Of each point of `y(.., points)`, by these rows of its own `x(variables, points)` in turn.
  type(tensor_type) function partial(y, x, variables) result(dy)
    type(tensor_type), intent(in) :: y, x
    integer, intent(in) :: variables(:)

    dy = apply("partial", [y, x, from_zero(x, variables)])
  end function partial

  !> The sum of the second derivatives by each of these rows, or of all.
  type(tensor_type) function laplacian(y, x, variables) result(dy)
    type(tensor_type), intent(in) :: y, x
    integer, intent(in), optional :: variables(:)

    dy = operand()
    if (present(variables)) dy = from_zero(x, variables)
    dy = apply("laplacian", [y, x, dy])
  end function laplacian

  type(tensor_type) function from_zero(x, variables) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in) :: variables(:)
    integer :: last

    last = length_of(x, 1)
    y = numbers(variables - 1)
    if (any(variables < 1 .or. variables > last)) then
      y = refused("the variables " // integer_text(variables) // " are not all from 1 to " &
        // integer_text(last))
    end if
  end function from_zero

end module tritonia_derivatives
