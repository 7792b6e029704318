!> Solves Burgers' equation, u_t + u u_x = nu u_xx, by a residual of its own. The loss goes to
!> TensorBoard, in `runs/burgers`.
module burgers_equation
  use tritonia, only: network_type
  use tritonia_tensors, only: mean, operator(*), operator(**), operator(+), operator(-), partial, section, &
    sin, tensor_type
  implicit none (type, external)
  private
  public :: net, solution, residual_loss, cole_hopf

  real, parameter :: pi = acos(-1.0), nu = 0.01/pi
  type(network_type) :: net

contains

  !> At `points(2, n)`, which hold x and t. It starts from -sin(pi x), and is 0 at both ends.
  type(tensor_type) function solution(points) result(u)
    type(tensor_type), intent(in) :: points(:)
    type(tensor_type) :: x, t

    x = section(points(1), 1, 1, 1)
    t = section(points(1), 1, 2, 2)
    u = t*(1 - x**2)*net%forward(points) - sin(pi*x)
  end function solution

  type(tensor_type) function residual_loss(points) result(loss)
    type(tensor_type), intent(in) :: points(:)
    type(tensor_type) :: u

    u = solution(points)
    associate (xt => points(1))
      loss = mean((partial(u, xt, [2]) + u*partial(u, xt, [1]) - nu*partial(u, xt, [1, 1]))**2)
    end associate
  end function residual_loss

  !> The exact solution, as a weighted mean over the places that the fluid may have come from.
  elemental real function cole_hopf(x, t) result(u)
    real, intent(in) :: x, t
    real :: y(2001), exponents(2001), weights(2001)
    integer :: i

    y = [(x + 1.5*(i - 1001)/1000, i=1, size(y))]
    exponents = -cos(pi*y)/(2*pi*nu) - (x - y)**2/(4*nu*t)
    weights = exp(max(exponents - maxval(exponents), -80.0))
    u = -sum(sin(pi*y)*weights)/sum(weights)
  end function cole_hopf

end module burgers_equation

program burgers
  use burgers_equation, only: cole_hopf, net, residual_loss, solution
  use tritonia, only: full_layer_type, network_type, optimiser_type, view
  use tritonia_files, only: log_scalar
  implicit none (type, external)
  type(network_type) :: pinn, solver
  real, target :: points(2, 2000), grid(2, 200*20)
  real :: loss, u(size(grid, 2)), exact(size(grid, 2))
  integer :: i, j, step

  call net%add(full_layer_type(num_inputs=2, num_outputs=24, activation="tanh"))
  do i = 1, 3
    call net%add(full_layer_type(num_outputs=24, activation="tanh"))
  end do
  call net%add(full_layer_type(num_outputs=1))
  call net%compile()

  call pinn%trace(residual_loss, [view(points)])
  call pinn%compile(optimiser_type('kind = "soap", learning_rate = 0.01, ' &
    // 'schedule = { kind = "cosine", length = 5000 }'))
  call random_init(repeatable=.true., image_distinct=.false.)
  do step = 1, 5000
    ! New points for each step, which crowd towards the shock.
    call random_number(points)
    points(1, :) = 2*points(1, :) - 1
    points(1, ::2) = points(1, ::2)**3
    call pinn%minimise(points, loss)
    if (mod(step, 100) == 0) call log_scalar("runs/burgers", "loss", loss, step)
  end do

  call solver%trace(solution, [view(grid)])
  call solver%save("burgers.safetensors")
  grid = reshape([((-1 + (i - 0.5)/100, j/20.0, i=1, 200), j=1, 20)], shape(grid))
  call solver%predict(grid, u)
  exact = cole_hopf(grid(1, :), grid(2, :))
  print "(a, es8.1, a, es8.1)", "loss ", loss, ", relative error ", norm2(u - exact)/norm2(exact)
  if (.not. norm2(u - exact) < 0.02*norm2(exact)) error stop "the solution is not accurate"
end program burgers
