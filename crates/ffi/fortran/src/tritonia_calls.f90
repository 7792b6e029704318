!> Predicting, differentiating and training, on a list of views for the inputs and the outputs.
module tritonia_calls
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tritonia_arrays, only: array_view
  use tritonia_c, only: fail, report, to_c, tritonia_bad_argument, tritonia_evaluate, &
    tritonia_fortran_jacobian, tritonia_fortran_jvp, tritonia_fortran_predict, &
    tritonia_fortran_vjp, tritonia_train, tritonia_train_step
  use tritonia_model, only: measure_name, model_type, to_change
  implicit none (type, external)
  private
  public :: model_with_calls

  type, extends(model_type) :: model_with_calls
  contains
    procedure, private :: predict_views, vjp_views, jvp_views, jacobian_views
    procedure, private :: train_views, train_step_views, test_views
    generic :: predict => predict_views
    generic :: vjp => vjp_views
    generic :: jvp => jvp_views
    generic :: jacobian => jacobian_views
    generic :: train => train_views
    generic :: train_step => train_step_views
    generic :: test => test_views
  end type model_with_calls

contains

  pure recursive subroutine predict_views(self, input, output, stat, errmsg)
    class(model_with_calls), intent(in) :: self
    type(array_view), intent(in), target, contiguous :: input(:), output(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status

    call tritonia_fortran_predict(self%c_handle(), input, length(input), output, length(output), status)
    call report(status, stat, errmsg)
  end subroutine predict_views

  pure recursive subroutine vjp_views(self, input, upstream, input_gradient, params_gradient, stat, errmsg)
    class(model_with_calls), intent(in) :: self
    type(array_view), intent(in), target, contiguous :: input(:), upstream(:)
    type(array_view), intent(in), target, contiguous, optional :: input_gradient(:)
    type(array_view), intent(in), target, optional :: params_gradient
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status

    if (present(input_gradient)) then
      if (size(input_gradient) /= size(input)) then
        call fail(tritonia_bad_argument, "each input needs a gradient, or `no_array`", stat, errmsg)
        return
      end if
    end if
    call tritonia_fortran_vjp(self%c_handle(), input, length(input), upstream, length(upstream), &
      input_gradient, params_gradient, status)
    call report(status, stat, errmsg)
  end subroutine vjp_views

  pure recursive subroutine jvp_views(self, input, direction, tangent, stat, errmsg)
    class(model_with_calls), intent(in) :: self
    type(array_view), intent(in), target, contiguous :: input(:), direction(:), tangent(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status

    if (size(direction) /= size(input)) then
      call fail(tritonia_bad_argument, "each input needs a direction, or `no_array`", stat, errmsg)
      return
    end if
    call tritonia_fortran_jvp(self%c_handle(), input, direction, length(input), tangent, &
      length(tangent), status)
    call report(status, stat, errmsg)
  end subroutine jvp_views

  !> Of the output numbered `of`, by the input numbered `by`.
  pure recursive subroutine jacobian_views(self, input, matrix, of, by, stat, errmsg)
    class(model_with_calls), intent(in) :: self
    type(array_view), intent(in), target, contiguous :: input(:)
    type(array_view), intent(in), target :: matrix
    integer, intent(in) :: of, by
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: status

    if (min(of, by) < 1) then
      call fail(tritonia_bad_argument, "`of` and `by` count from 1", stat, errmsg)
      return
    end if
    call tritonia_fortran_jacobian(self%c_handle(), input, length(input), of - 1_c_size_t, &
      by - 1_c_size_t, matrix, status)
    call report(status, stat, errmsg)
  end subroutine jacobian_views

  subroutine train_views(self, input, output, num_epochs, batch_size, loss, stat, errmsg)
    class(model_with_calls), intent(inout) :: self
    type(array_view), intent(in), target, contiguous :: input(:), output(:)
    integer, intent(in), optional :: num_epochs, batch_size
    real(real64), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_size_t) :: counts(2)
    logical :: given(2)

    given = [present(num_epochs), present(batch_size)]
    counts = 0
    if (given(1)) counts(1) = num_epochs
    if (given(2)) counts(2) = batch_size
    if (any(given .and. counts < 1)) then
      call fail(tritonia_bad_argument, "`num_epochs` and `batch_size` must be at least 1", stat, errmsg)
      return
    end if
    call report(tritonia_train(to_change(self), input, length(input), output, length(output), &
      counts(1), counts(2), loss), stat, errmsg)
  end subroutine train_views

  subroutine train_step_views(self, input, output, loss, stat, errmsg)
    class(model_with_calls), intent(inout) :: self
    type(array_view), intent(in), target, contiguous :: input(:), output(:)
    real(real64), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_train_step(to_change(self), input, length(input), output, length(output), &
      loss), stat, errmsg)
  end subroutine train_step_views

  !> Gives what `measure` names, or else the `accuracy_method`, or else the loss.
  subroutine test_views(self, input, output, score, measure, stat, errmsg)
    class(model_with_calls), intent(in) :: self
    type(array_view), intent(in), target, contiguous :: input(:), output(:)
    real(real64), intent(out) :: score
    character(*), intent(in), optional :: measure
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_evaluate(self%c_handle(), input, length(input), output, length(output), &
      to_c(measure_name(self, measure)), score), stat, errmsg)
  end subroutine test_views

  pure recursive integer(c_size_t) function length(list)
    type(array_view), intent(in) :: list(:)

    length = size(list, kind=c_size_t)
  end function length

end module tritonia_calls
