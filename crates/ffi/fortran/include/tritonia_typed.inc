! The procedures of a network for one input and one output, which are arrays of the kind `wp`.

  pure recursive subroutine predict(self, input, output, batch_first, stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: input(..)
    real(wp), intent(out), target :: output(..)
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call self%predict([view(input, batch_first)], [view(output, batch_first)], stat, errmsg)
  end subroutine predict

  !> The gradients of `sum(upstream * output)`.
  pure recursive subroutine vjp(self, input, upstream, input_gradient, params_gradient, batch_first, &
    stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: input(..), upstream(..)
    real(wp), intent(out), target, optional :: input_gradient(..), params_gradient(:)
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(array_view) :: by_input, by_params

    by_input = no_array
    by_params = no_array
    if (present(input_gradient)) by_input = view(input_gradient, batch_first)
    if (present(params_gradient)) by_params = view(params_gradient)
    call self%vjp([view(input, batch_first)], [view(upstream, batch_first)], [by_input], by_params, &
      stat, errmsg)
  end subroutine vjp

  !> The output's rate of change as the input moves along `direction`.
  pure recursive subroutine jvp(self, input, direction, tangent, batch_first, stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: input(..), direction(..)
    real(wp), intent(out), target :: tangent(..)
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call self%jvp([view(input, batch_first)], [view(direction, batch_first)], &
      [view(tangent, batch_first)], stat, errmsg)
  end subroutine jvp

  !> `matrix(i, j, sample)` is the derivative of `output(i, sample)` by `input(j, sample)`.
  pure recursive subroutine jacobian(self, input, matrix, batch_first, stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: input(..)
    real(wp), intent(out), target :: matrix(..)
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call self%jacobian([view(input, batch_first)], view(matrix, batch_first), 1, 1, stat, errmsg)
  end subroutine jacobian

  !> Whole epochs over these samples. `loss` is the mean over the last.
  subroutine train(self, input, output, num_epochs, batch_size, loss, batch_first, stat, errmsg)
    class(typed), intent(inout) :: self
    real(wp), intent(in), target :: input(..), output(..)
    integer, intent(in), optional :: num_epochs, batch_size
    real(wp), intent(out), optional :: loss
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: found

    found = 0
    call self%train([view(input, batch_first)], [view(output, batch_first)], num_epochs, batch_size, &
      found, stat, errmsg)
    if (present(loss)) loss = real(found, wp)
  end subroutine train

  !> One step of the optimiser. `loss` is from before it.
  subroutine train_step(self, input, output, loss, batch_first, stat, errmsg)
    class(typed), intent(inout) :: self
    real(wp), intent(in), target :: input(..), output(..)
    real(wp), intent(out), optional :: loss
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: found

    found = 0
    call self%train_step([view(input, batch_first)], [view(output, batch_first)], found, stat, errmsg)
    if (present(loss)) loss = real(found, wp)
  end subroutine train_step

  !> Gives what `measure` names, or else the `accuracy_method`, or else the loss.
  subroutine test(self, input, output, score, measure, batch_first, stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: input(..), output(..)
    real(wp), intent(out) :: score
    character(*), intent(in), optional :: measure
    logical, intent(in), optional :: batch_first
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: found

    found = 0
    call self%test([view(input, batch_first)], [view(output, batch_first)], found, measure, stat, errmsg)
    score = real(found, wp)
  end subroutine test

  subroutine get_params(self, params, stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(out), target :: params(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_get_parameters(self%c_handle(), view(params)), stat, errmsg)
  end subroutine get_params

  subroutine set_params(self, params, stat, errmsg)
    class(typed), intent(inout) :: self
    real(wp), intent(in), target :: params(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_set_parameters(to_change(self), view(params)), stat, errmsg)
  end subroutine set_params

  !> One step of the optimiser along a gradient of the caller's, by the parameters.
  subroutine update(self, gradient, stat, errmsg)
    class(typed), intent(inout) :: self
    real(wp), intent(in), target :: gradient(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_apply_gradient(to_change(self), view(gradient)), stat, errmsg)
  end subroutine update

  !> The parameter or buffer at `path`, such as the name of a `trainable`.
  subroutine get_param(self, path, values, stat, errmsg)
    class(typed), intent(in) :: self
    character(*), intent(in) :: path
    real(wp), intent(out), target :: values(..)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_get_parameter(self%c_handle(), to_c(path), view(values)), stat, errmsg)
  end subroutine get_param

  !> One step of the optimiser that lowers the mean of the output. `loss` is from before it.
  subroutine minimise(self, input, loss, stat, errmsg)
    class(typed), intent(inout) :: self
    real(wp), intent(in), target :: input(..)
    real(wp), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(real64) :: found

    found = 0
    call self%minimise([view(input)], found, stat, errmsg)
    if (present(loss)) loss = real(found, wp)
  end subroutine minimise

  !> Moves `input` from its first guess, to bring the output nearest to `target`.
  subroutine inverse_design(self, target, input, steps, optimiser, lower, upper, loss_method, loss, &
    stat, errmsg)
    class(typed), intent(in) :: self
    real(wp), intent(in), target :: target(..)
    real(wp), intent(inout), target :: input(..)
    integer, intent(in) :: steps
    type(optimiser_type), intent(in), optional :: optimiser
    real(wp), intent(in), target, optional :: lower(..), upper(..)
    character(*), intent(in), optional :: loss_method
    real(wp), intent(out), optional :: loss
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(array_view) :: bounds(2)
    real(real64) :: found

    found = 0
    bounds = no_array
    if (present(lower)) bounds(1) = view(lower)
    if (present(upper)) bounds(2) = view(upper)
    call self%inverse_design(view(target), [view(input)], steps, optimiser, bounds(1), bounds(2), &
      loss_method, found, stat, errmsg)
    if (present(loss)) loss = real(found, wp)
  end subroutine inverse_design
