!> Training through traced procedures, and the weights that they share. With a number as its argument
!> it only takes so many steps, for a leak checker.
module procedures
  use tritonia, only: network_type
  use tritonia_tensors, only: abs, mean, operator(*), operator(**), operator(+), operator(-), partial, &
    tensor_type, trainable
  implicit none (type, external)
  private
  public :: net, twin, inner, squared, decay, absolute, both, nested, rate_fit

  type(network_type) :: net, twin, inner

contains

  type(tensor_type) function squared(x)
    type(tensor_type), intent(in) :: x(:)

    squared = mean((net%forward(x(1)) - x(2))**2)
  end function squared

  !> u' = -u, with u(0) = 1.
  type(tensor_type) function decay(t)
    type(tensor_type), intent(in) :: t(:)
    type(tensor_type) :: u

    u = 1 + t(1)*net%forward(t)
    decay = mean((partial(u, t(1), [1]) + u)**2)
  end function decay

  type(tensor_type) function absolute(x)
    type(tensor_type), intent(in) :: x(:)

    absolute = abs(x(1) - x(2))
  end function absolute

  function both(x) result(y)
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type), allocatable :: y(:)

    allocate (y, source=[net%forward(x) - 2*twin%forward(x), net%forward(x)])
  end function both

  type(tensor_type) function nested(x)
    type(tensor_type), intent(in) :: x(:)

    nested = inner%forward(x) + squared(x)
  end function nested

  type(tensor_type) function rate_fit(x)
    type(tensor_type), intent(in) :: x(:)

    rate_fit = (trainable(0.0, "rate")*x(1) - x(2))**2
  end function rate_fit

end module procedures

program test_training
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use checks, only: check, finish, near, same
  use procedures, only: absolute, both, decay, inner, nested, net, rate_fit, squared, twin
  use tritonia, only: adam_optimiser_type, batchnorm1d_layer_type, full_layer_type, network_type, &
    optimiser_type, sgd_optimiser_type, vector_optimiser_type, view
  implicit none (type, external)
  real(wp), target :: x(1, 16), y(1, 16), found(1, 16), wanted(1, 16)
  character(20) :: argument
  integer :: i

  x(1, :) = [(i/16.0_wp, i=1, 16)]
  y = exp(-x)
  call get_command_argument(1, argument)
  if (argument /= "") then
    read (argument, *) i
    call solve_an_equation(i)
  else
    call steps_are_those_of_the_network()
    call solve_an_equation(1500)
    call copies_and_nesting()
    call own_parameters_and_losses()
    call freezing_and_design()
    call plain_vector()
  end if
  call net%free()
  call finish()

contains

  subroutine make(normalised)
    logical, intent(in) :: normalised

    call net%free()
    call net%add(full_layer_type(num_inputs=1, num_outputs=8, activation="tanh"))
    if (normalised) call net%add(batchnorm1d_layer_type())
    call net%add(full_layer_type(num_outputs=1))
    call net%compile(adam_optimiser_type(0.02), precision=wp)
  end subroutine make

  subroutine steps_are_those_of_the_network()
    type(network_type) :: fit
    real(wp) :: losses(2)

    call make(normalised=.true.)
    twin = net
    call fit%trace(squared, [view(x(:, :5)), view(y(:, :5))])
    call fit%compile(adam_optimiser_type(0.02))
    do i = 1, 5
      call fit%minimise([view(x), view(y)], losses(1))
      call twin%train_step(x, y, losses(2))
      call net%predict(x, found)
      call twin%predict(x, wanted)
      call check(near([found, losses(1)], [wanted, losses(2)], 1e-7_wp), "a traced loss trains the network")
    end do
    call net%train_step(x, y)
    call net%test(x, y, losses(2))
    call fit%predict([view(x), view(y)], [view(found(1, 1))])
    call check(near(found(1, 1:1), losses(2:), 1e-12_wp), "and follows it")
    call fit%minimise([view(x), view(y)])
    call fit%predict([view(x), view(y)], [view(found(1, 1))])
    call fit%free()
    call net%test(x, y, losses(2))
    call check(near(found(1, 1:1), losses(2:), 1e-12_wp), "the weights outlive the traced loss")
  end subroutine steps_are_those_of_the_network

  subroutine solve_an_equation(steps)
    integer, intent(in) :: steps
    type(network_type) :: pinn
    integer :: step

    call make(normalised=.false.)
    call pinn%trace(decay, [view(x)])
    call pinn%compile(optimiser_type('kind = "soap", learning_rate = 0.05, ' &
      // 'schedule = { kind = "cosine", length = 1500 }'))
    do step = 1, steps
      call pinn%minimise(x)
      if (mod(step, 1000) == 0) call net%predict(x, found)
    end do
    call net%predict(x, found)
    call check(near([1 + x*found], [y], 1e-3_wp), "an equation")
  end subroutine solve_an_equation

  subroutine copies_and_nesting()
    type(network_type) :: pair, outer, snapshot

    call make(normalised=.false.)
    twin = net
    call pair%trace_several(both, [view(x)])
    call check(pair%get_num_params() == 2*net%get_num_params(), "a copy has weights of its own")
    call inner%trace(squared, [view(x), view(y)])
    call outer%trace(nested, [view(x), view(y)])
    call check(outer%get_num_params() == net%get_num_params(), "a network that is reached twice has one set")
    snapshot = net
    call outer%minimise([view(x), view(y)])
    call pair%predict([view(x)], [view(found), view(wanted)])
    call net%predict(x, found)
    call check(near([found], [wanted], 1e-14_wp), "all that call a network follow it")
    call snapshot%predict(x, found)
    call twin%predict(x, wanted)
    call check(same([found], [wanted]), "copies do not")
    call net%predict(x, found)
    call check(.not. same([found], [wanted]), "although it has changed")
  end subroutine copies_and_nesting

  subroutine own_parameters_and_losses()
    type(network_type) :: fit, loss
    real(wp) :: rate, value

    wanted = 3*x
    call fit%trace(rate_fit, [view(x), view(wanted)])
    call fit%set_training('optimiser = "lbfgs"')
    do i = 1, 5
      call fit%minimise([view(x), view(wanted)])
    end do
    call fit%get_param("rate", rate)
    call check(abs(rate - 3) < 1e-5_wp, "a parameter of one's own, by a line search")

    call make(normalised=.false.)
    call loss%trace(absolute, [view(y), view(y)])
    call net%set_loss(loss)
    call net%predict(x, found)
    call net%train_step(x, y, value)
    call check(near([value], [sum(abs(found - y))/16], 1e-14_wp), "a loss of one's own")
    call net%train(x, y, num_epochs=50, batch_size=5, loss=rate)
    call check(rate < value/4, "whole epochs with it")
  end subroutine own_parameters_and_losses

  subroutine freezing_and_design()
    real(wp) :: before(25), after(25), guess(1), loss

    call make(normalised=.false.)
    call net%get_params(before)
    call net%freeze(1)
    call net%train(x, y, num_epochs=3)
    call check(net%get_num_params() == 9, "a frozen layer")
    call net%unfreeze()
    call net%get_params(after)
    call check(same(before(:16), after(:16)) .and. .not. same(before(17:), after(17:)), "stays as it is")
    call net%train(x, y, num_epochs=500)
    guess = 0.1_wp
    call net%inverse_design([0.5_wp], guess, 500, loss=loss)
    call check(abs(guess(1) - log(2.0_wp)) < 0.02_wp .and. loss < 1e-10_wp, "an inverse design")
    guess = 0.1_wp
    call net%inverse_design([0.5_wp], guess, 50, sgd_optimiser_type(0.5), upper=0.25_wp)
    call check(same(guess, [0.25_wp]), "within bounds")
  end subroutine freezing_and_design

  subroutine plain_vector()
    type(vector_optimiser_type) :: optimiser
    real(wp) :: p(2), expected(2), m(2), v(2), g(2)

    p = [0, 2]
    expected = p
    m = 0
    v = 0
    call optimiser%init(adam_optimiser_type(0.01_wp), 2)
    do i = 1, 20
      call optimiser%step(p, 2*(p - [3, -1]))
      g = 2*(expected - [3, -1])
      m = 0.9_wp*m + 0.1_wp*g
      v = 0.999_wp*v + 0.001_wp*g**2
      expected = expected - 0.01_wp*m/(1 - 0.9_wp**i)/(sqrt(v/(1 - 0.999_wp**i)) + 1e-8_wp)
    end do
    call check(near(p, expected, 1e-12_wp), "Adam on a plain vector")
  end subroutine plain_vector

end program test_training
