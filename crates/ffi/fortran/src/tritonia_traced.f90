!> Networks that are traced from a procedure, called inside one, or trained on their own output.
module tritonia_traced
  use, intrinsic :: iso_c_binding, only: c_associated, c_double, c_int32_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tritonia_arrays, only: array_view
  use tritonia_c, only: fail, from_c, report
  use tritonia_calls, only: model_with_calls
  use tritonia_model, only: model_type, replace, to_change
  use tritonia_tensor, only: callback_type, called, items, one_result, refused, several_results, &
    tensor_type, traced
  implicit none (type, external)
  private
  public :: model_with_tensors

  type, extends(model_with_calls) :: model_with_tensors
  contains
    procedure :: trace, trace_several, forward_several, set_loss
    procedure, private :: forward_one, forward_list, minimise_views
    generic :: forward => forward_one, forward_list
    generic :: minimise => minimise_views
  end type model_with_tensors

  interface
    integer(c_int32_t) function tritonia_minimise(model, x, n, loss) bind(c)
      import :: array_view, c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: model
      type(array_view), intent(in), target :: x(*)
      integer(c_size_t), value :: n
      real(c_double), intent(out), optional :: loss
    end function tritonia_minimise

    integer(c_int32_t) function tritonia_set_loss(model, loss) bind(c)
      import :: c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: model, loss
    end function tritonia_set_loss

    type(c_ptr) function tritonia_last_error() bind(c)
      import :: c_ptr
      implicit none (type, external)
    end function tritonia_last_error
  end interface

contains

  !> Calls `procedure` once, on tensors like `inputs`, and becomes the network that computes the same.
  recursive subroutine trace(self, procedure, inputs, stat, errmsg)
    class(model_with_tensors), intent(inout) :: self
    procedure(one_result) :: procedure
    type(array_view), intent(in), target, contiguous :: inputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(callback_type) :: callback

    callback%one => procedure
    call become(self, callback, inputs, stat, errmsg)
  end subroutine trace

  !> The same for a procedure that gives an array of tensors, each of which becomes an output.
  recursive subroutine trace_several(self, procedure, inputs, stat, errmsg)
    class(model_with_tensors), intent(inout) :: self
    procedure(several_results) :: procedure
    type(array_view), intent(in), target, contiguous :: inputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(callback_type) :: callback

    callback%several => procedure
    call become(self, callback, inputs, stat, errmsg)
  end subroutine trace_several

  recursive subroutine become(self, callback, inputs, stat, errmsg)
    class(model_with_tensors), intent(inout) :: self
    type(callback_type), intent(in) :: callback
    type(array_view), intent(in), target, contiguous :: inputs(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: new
    integer(c_int32_t) :: status

    status = traced(callback, inputs, new)
    if (status == 0) then
      call replace(self, new, status, stat, errmsg)
    else
      call fail(int(status), with_shapes_reversed(from_c(tritonia_last_error())), stat, errmsg)
    end if
  end subroutine become

  !> The library writes a shape in brackets, in C's order.
  pure function with_shapes_reversed(message) result(text)
    character(*), intent(in) :: message
    character(:), allocatable :: text, rest, lengths, reversed
    integer :: left, right, comma

    text = ""
    rest = message
    do
      right = index(rest, "]")
      left = index(rest(:right), "[", back=.true.)
      if (left == 0) exit
      lengths = ", " // rest(left + 1:right - 1)
      reversed = ""
      do while (len(lengths) > 0)
        comma = index(lengths, ", ", back=.true.)
        reversed = reversed // lengths(comma:)
        lengths = lengths(:comma - 1)
      end do
      text = text // rest(:left - 1) // "(" // reversed(3:) // ")"
      rest = rest(right + 1:)
    end do
    text = text // rest
  end function with_shapes_reversed

  !> Inside a procedure: the network's first output. What is traced shares the network's weights.
  type(tensor_type) function forward_one(self, x) result(y)
    class(model_with_tensors), intent(in) :: self
    type(tensor_type), intent(in) :: x

    y = forward_list(self, [x])
  end function forward_one

  type(tensor_type) function forward_list(self, x) result(y)
    class(model_with_tensors), intent(in) :: self
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type) :: first(1)

    first = self%forward_several(x, 1)
    y = first(1)
  end function forward_list

  !> Its first `count` outputs.
  function forward_several(self, x, count) result(y)
    class(model_with_tensors), intent(in) :: self
    type(tensor_type), intent(in) :: x(:)
    integer, intent(in) :: count
    type(tensor_type) :: y(count)

    if (c_associated(self%c_handle())) then
      y = items(called(self%c_handle(), x), count)
    else
      y = refused("`forward` of a network that is empty, or has layers that are not compiled")
    end if
  end function forward_several

  !> One step of the optimiser that lowers the mean of the first output. `loss` is from before it.
  subroutine minimise_views(self, input, loss, stat, errmsg)
    class(model_with_tensors), intent(inout) :: self
    type(array_view), intent(in), target, contiguous :: input(:)
    real(real64), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_minimise(to_change(self), input, size(input, kind=c_size_t), loss), stat, errmsg)
  end subroutine minimise_views

  !> Trains from now on with `loss`, which has been traced for a prediction and its target.
  subroutine set_loss(self, loss, stat, errmsg)
    class(model_with_tensors), intent(inout) :: self
    class(model_type), intent(in) :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_set_loss(to_change(self), loss%c_handle()), stat, errmsg)
  end subroutine set_loss

end module tritonia_traced
