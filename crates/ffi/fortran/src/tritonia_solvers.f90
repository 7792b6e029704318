!> Loops and solvers. Their procedures get the solver's own tensors first, and then those of `with`.
module tritonia_solvers
  use tritonia_tensor, only: apply, callback_type, flag, items, list, numbers, one_result, operand, &
    procedure_of, several_results, tensor_type
  implicit none (type, external)
  private
  public :: iterate, while_loop, fixed_point, linear_solve, odeint

  !> The state after so many steps. `history` gets that after each, along a new last dimension.
  interface iterate
    module procedure iterate_one, iterate_several
  end interface iterate
  !> The state once `condition` no longer holds, which must be within `max_steps`.
  interface while_loop
    module procedure while_one, while_several
  end interface while_loop

contains

  recursive type(tensor_type) function iterate_one(step, first, steps, with, history) result(y)
    procedure(one_result) :: step
    type(tensor_type), intent(in) :: first
    integer, intent(in) :: steps
    type(tensor_type), intent(in), optional :: with(:)
    type(tensor_type), intent(out), optional :: history
    type(callback_type), target :: callback
    type(tensor_type) :: both(2)

    callback%one => step
    both = items(apply("iterate", [procedure_of(callback), first, operand(steps), list(with)]), 2)
    y = both(1)
    if (present(history)) history = both(2)
  end function iterate_one

  recursive function iterate_several(step, first, steps, with, history) result(y)
    procedure(several_results) :: step
    type(tensor_type), intent(in) :: first(:)
    integer, intent(in) :: steps
    type(tensor_type), intent(in), optional :: with(:)
    type(tensor_type), intent(out), optional :: history(size(first))
    type(callback_type), target :: callback
    type(tensor_type) :: y(size(first)), both(2*size(first))

    callback%several => step
    both = items(apply("iterate", [procedure_of(callback), list(first), operand(steps), list(with)]), &
      size(both))
    y = both(:size(first))
    if (present(history)) history = both(size(first) + 1:)
  end function iterate_several

  recursive type(tensor_type) function while_one(condition, step, first, max_steps, with) result(y)
    procedure(one_result) :: condition, step
    type(tensor_type), intent(in) :: first
    integer, intent(in) :: max_steps
    type(tensor_type), intent(in), optional :: with(:)
    type(callback_type), target :: test, callback

    test%one => condition
    callback%one => step
    y = apply("while_loop", [procedure_of(test), procedure_of(callback), first, operand(max_steps), &
      list(with)])
  end function while_one

  recursive function while_several(condition, step, first, max_steps, with) result(y)
    procedure(one_result) :: condition
    procedure(several_results) :: step
    type(tensor_type), intent(in) :: first(:)
    integer, intent(in) :: max_steps
    type(tensor_type), intent(in), optional :: with(:)
    type(callback_type), target :: test, callback
    type(tensor_type) :: y(size(first))

    test%one => condition
    callback%several => step
    y = items(apply("while_loop", [procedure_of(test), procedure_of(callback), list(first), &
      operand(max_steps), list(with)]), size(first))
  end function while_several

  !> The `x` of `x = f([x, with])`.
  recursive type(tensor_type) function fixed_point(f, guess, with, tolerance, max_steps) result(y)
    procedure(one_result) :: f
    type(tensor_type), intent(in) :: guess
    type(tensor_type), intent(in), optional :: with(:)
    class(*), intent(in), optional :: tolerance
    integer, intent(in), optional :: max_steps
    type(callback_type), target :: callback

    callback%one => f
    y = apply("fixed_point", [procedure_of(callback), guess, list(with), operand(tolerance), &
      numbers(max_steps)])
  end function fixed_point

  !> The `x` of `f([x, with]) = b`, where `f` is linear in `x`.
  recursive type(tensor_type) function linear_solve(f, b, with, tolerance, max_steps, &
    positive_definite) result(y)
    procedure(one_result) :: f
    type(tensor_type), intent(in) :: b
    type(tensor_type), intent(in), optional :: with(:)
    class(*), intent(in), optional :: tolerance
    integer, intent(in), optional :: max_steps
    logical, intent(in), optional :: positive_definite
    type(callback_type), target :: callback

    callback%one => f
    y = apply("linear_solve", [procedure_of(callback), b, list(with), operand(tolerance), &
      numbers(max_steps), flag(positive_definite)])
  end function linear_solve

  !> The solution of `dy/dt = f([t, y, with])` at each of `times`, along a new last dimension.
  recursive type(tensor_type) function odeint(f, first, times, with, rtol, atol, max_steps, &
    largest_step) result(y)
    procedure(one_result) :: f
    type(tensor_type), intent(in) :: first, times
    type(tensor_type), intent(in), optional :: with(:)
    class(*), intent(in), optional :: rtol, atol, largest_step
    integer, intent(in), optional :: max_steps
    type(callback_type), target :: callback

    callback%one => f
    y = apply("odeint", [procedure_of(callback), first, times, list(with), operand(rtol), operand(atol), &
      numbers(max_steps), operand(largest_step)])
  end function odeint

end module tritonia_solvers
