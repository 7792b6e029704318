!> Times a step of Adam on Burgers' residual, traced from Fortran. `traced_loss.rs` has the same in Rust.
module residual
  use tritonia, only: network_type
  use tritonia_tensors, only: mean, operator(*), operator(**), operator(+), operator(-), partial, tensor_type
  implicit none (type, external)
  private
  public :: net, burgers

  type(network_type) :: net

contains

  type(tensor_type) function burgers(x) result(loss)
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type) :: u

    u = net%forward(x)
    loss = mean((partial(u, x(1), [2]) + u*partial(u, x(1), [1]) - 0.003*partial(u, x(1), [1, 1]))**2)
  end function burgers

end module residual

program traced_loss
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use residual, only: burgers, net
  use tritonia, only: adam_optimiser_type, full_layer_type, network_type, view
  implicit none (type, external)
  integer, parameter :: counts(*) = [32, 256, 2048]
  real, allocatable, target :: points(:, :)
  type(network_type) :: fit
  real(real64) :: times(101)
  integer(int64) :: before, after, rate
  integer :: i, k, step

  do k = 1, size(counts)
    allocate (points(2, counts(k)))
    call random_number(points)
    call net%free()
    call net%add(full_layer_type(num_inputs=2, num_outputs=50, activation="tanh"))
    do i = 1, 3
      call net%add(full_layer_type(num_outputs=50, activation="tanh"))
    end do
    call net%add(full_layer_type(num_outputs=1))
    call net%compile()
    call fit%trace(burgers, [view(points)])
    call fit%compile(adam_optimiser_type(1e-5))
    do i = 1, size(times)
      call system_clock(before, rate)
      do step = 1, 4
        call fit%minimise(points)
      end do
      call system_clock(after)
      times(i) = 250.0_real64*(after - before)/rate
    end do
    print "(i0, a, f8.4, a)", counts(k), " points:", &
      minval(times, mask=[(2*count(times <= times(i)) > size(times), i=1, size(times))]), " ms"
    deallocate (points)
  end do
end program traced_loss
