!> Learns how the mixing in a column depends on its gradient, from final profiles alone. The gradient
!> of the loss passes through every implicit step of the solver.
module column_solver
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use tritonia, only: network_type
  use tritonia_tensors, only: extent, iterate, mean, operator(*), operator(**), operator(+), operator(-), &
    operator(/), pad, reshape, section, softplus, solve_tridiagonal, tensor_type
  implicit none (type, external)
  private
  public :: wp, levels, closure, learned_mixing, misfit, observed

  integer, parameter :: levels = 32, steps = 10
  real(wp), parameter :: dz = 1.0_wp/levels, dt = 0.02_wp
  type(network_type) :: closure

contains

  !> The law that is to be found: a steep gradient damps the mixing.
  type(tensor_type) function true_mixing(gradient)
    type(tensor_type), intent(in) :: gradient

    true_mixing = 0.02_wp + 0.1_wp/(1 + gradient**2/4)
  end function true_mixing

  type(tensor_type) function learned_mixing(gradient)
    type(tensor_type), intent(in) :: gradient(:)
    type(tensor_type) :: faces

    faces = closure%forward(reshape(gradient(1)/4, [1, -1]))
    learned_mixing = reshape(0.1_wp*softplus(faces), [extent(gradient(1), 1), extent(gradient(1), 2)])
  end function learned_mixing

  type(tensor_type) function gradient_of(u)
    type(tensor_type), intent(in) :: u

    gradient_of = (section(u, 1, 2, -1) - section(u, 1, 1, -2))/dz
  end function gradient_of

  !> Backward Euler for `u(levels, columns)`, with closed ends.
  type(tensor_type) function diffused(u, mixing)
    type(tensor_type), intent(in) :: u, mixing
    type(tensor_type) :: below, above

    below = pad(mixing*dt/dz**2, 1, 1, 0)
    above = pad(mixing*dt/dz**2, 1, 0, 1)
    diffused = solve_tridiagonal(-below, 1 + below + above, -above, u)
  end function diffused

  type(tensor_type) function true_step(u)
    type(tensor_type), intent(in) :: u(:)

    true_step = diffused(u(1), true_mixing(gradient_of(u(1))))
  end function true_step

  type(tensor_type) function learned_step(u)
    type(tensor_type), intent(in) :: u(:)

    learned_step = diffused(u(1), learned_mixing([gradient_of(u(1))]))
  end function learned_step

  type(tensor_type) function observed(first)
    type(tensor_type), intent(in) :: first(:)

    observed = iterate(true_step, first(1), steps)
  end function observed

  !> Of the first profiles and the last.
  type(tensor_type) function misfit(profiles)
    type(tensor_type), intent(in) :: profiles(:)

    misfit = mean((iterate(learned_step, profiles(1), steps) - profiles(2))**2)
  end function misfit

end module column_solver

program column_closure
  use column_solver, only: closure, learned_mixing, levels, misfit, observed, wp
  use tritonia, only: full_layer_type, network_type, optimiser_type, view
  implicit none (type, external)
  type(network_type) :: nature, fit, law
  real(wp), target :: first(levels, 24), last(levels, 24), gradients(41, 2)
  real(wp) :: loss, amplitudes(3), mixing(41, 2), error
  integer :: i, k, column

  call random_init(repeatable=.true., image_distinct=.false.)
  do column = 1, size(first, 2)
    call random_number(amplitudes)
    first(:, column) = [(sum([((2*amplitudes(k) - 1)*cos(k*acos(-1.0_wp)*(i - 0.5_wp)/levels), k=1, 3)]), &
      i=1, levels)]
  end do
  call nature%trace(observed, [view(first)])
  call nature%predict(first, last)

  call closure%add(full_layer_type(num_inputs=1, num_outputs=12, activation="tanh"))
  call closure%add(full_layer_type(num_outputs=12, activation="tanh"))
  call closure%add(full_layer_type(num_outputs=1))
  call closure%compile(precision=wp)
  call fit%trace(misfit, [view(first), view(last)])
  call fit%compile(optimiser_type('kind = "soap", learning_rate = 0.02, ' &
    // 'schedule = { kind = "cosine", length = 600 }'))
  do i = 1, 600
    call fit%minimise([view(first), view(last)], loss)
  end do

  gradients = reshape([(i/8.0_wp, i=-40, 41)], shape(gradients))
  call law%trace(learned_mixing, [view(gradients)])
  call law%predict(gradients, mixing)
  error = maxval(abs(mixing/(0.02_wp + 0.1_wp/(1 + gradients**2/4)) - 1))
  print "(a, es8.1, a, f5.1, a)", "misfit ", loss, ", mixing within ", 100*error, "% of the true law"
  if (.not. error < 0.05_wp) error stop "the closure has not been found"
end program column_closure
