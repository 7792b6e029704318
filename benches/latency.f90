!> Times one warm prediction of a 16-64-64-4 network from Fortran, in each kind of array.
!>
!> Prints the median over many blocks of calls, in milliseconds.
program latency
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use tritonia, only: full_layer_type, network_type
  implicit none (type, external)
  integer, parameter :: blocks = 501, calls = 2000
  type(network_type) :: net
  real(real32) :: x(16), y(4)
  real(real64) :: wide_x(16), wide_y(4), single(blocks), double(blocks), start
  integer :: i, j

  call net%add(full_layer_type(num_inputs=16, num_outputs=64, activation="tanh"))
  call net%add(full_layer_type(num_outputs=64, activation="tanh"))
  call net%add(full_layer_type(num_outputs=4))
  call net%compile()
  call random_number(x)
  wide_x = x

  ! Each call takes a result of the one before, so that calls cannot overlap.
  do i = 1, blocks
    start = milliseconds()
    do j = 1, calls
      call net%predict(x, y)
      x(1) = y(1)
    end do
    single(i) = (milliseconds() - start)/calls
    start = milliseconds()
    do j = 1, calls
      call net%predict(wide_x, wide_y)
      wide_x(1) = wide_y(1)
    end do
    double(i) = (milliseconds() - start)/calls
  end do
  print "(a, es9.3, a, es9.3, a)", '{"workload": "latency", "ms": ', median(single), &
    ', "real64_ms": ', median(double), "}"

contains

  real(real64) function milliseconds()
    integer(int64) :: ticks, rate

    call system_clock(ticks, rate)
    milliseconds = 1e3_real64*ticks/rate
  end function milliseconds

  pure real(real64) function median(times)
    real(real64), intent(in) :: times(:)
    integer :: k

    median = minval(times, mask=[(2*count(times <= times(k)) > size(times), k = 1, size(times))])
  end function median

end program latency
