!> Times warm calls from Fortran: a prediction of one sample by a 16-64-64-4 network, in each kind
!> of array, and then a training step of one sample beside a prediction, on smaller networks too.
!>
!> Prints medians over many blocks of calls, in milliseconds.
program latency
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use tritonia, only: adam_optimiser_type, full_layer_type, network_type, optimiser_type, &
    sgd_optimiser_type
  implicit none (type, external)
  integer, parameter :: blocks = 501, calls = 2000, training_calls = 200

  call time_training("1-5-1, SGD", [1, 5, 1], sgd_optimiser_type(learning_rate=0.01))
  call time_training("3-16-16-1, Adam", [3, 16, 16, 1], adam_optimiser_type())
  call time_training("16-64-64-4, Adam", [16, 64, 64, 4], adam_optimiser_type())
  call time_prediction()

contains

  subroutine make(net, widths, optimiser)
    type(network_type), intent(inout) :: net
    integer, intent(in) :: widths(:)
    type(optimiser_type), intent(in), optional :: optimiser
    integer :: i

    do i = 2, size(widths) - 1
      call net%add(full_layer_type(num_inputs=widths(i - 1), num_outputs=widths(i), activation="tanh"))
    end do
    call net%add(full_layer_type(num_outputs=widths(size(widths))))
    call net%compile(optimiser)
  end subroutine make

  subroutine time_prediction()
    type(network_type) :: net
    real(real32) :: x(16), y(4)
    real(real64) :: wide_x(16), wide_y(4), single(blocks), double(blocks), start
    integer :: i, j

    call make(net, [16, 64, 64, 4])
    call random_number(x)
    wide_x = x
    do i = 1, blocks
      single(i) = prediction_time(net, x, y, calls)
      start = milliseconds()
      do j = 1, calls
        call net%predict(wide_x, wide_y)
        wide_x(1) = wide_y(1)
      end do
      double(i) = (milliseconds() - start)/calls
    end do
    print "(a, es9.3, a, es9.3, a)", '{"workload": "latency", "ms": ', median(single), &
      ', "real64_ms": ', median(double), "}"
  end subroutine time_prediction

  !> Steps and predictions take turns, so that both see the machine under the same load.
  subroutine time_training(name, widths, optimiser)
    character(*), intent(in) :: name
    integer, intent(in) :: widths(:)
    type(optimiser_type), intent(in) :: optimiser
    type(network_type) :: net, trained
    real(real32) :: x(widths(1)), y(widths(size(widths)))
    real(real32) :: inputs(size(x), training_calls), targets(size(y), training_calls)
    real(real64) :: prediction(blocks), step(blocks), start
    integer :: i, j

    call make(net, widths)
    call make(trained, widths, optimiser)
    call random_number(x)
    call random_number(inputs)
    targets = spread(sin(sum(inputs, 1)), 1, size(y))
    do i = 1, blocks
      prediction(i) = prediction_time(net, x, y, training_calls)
      start = milliseconds()
      do j = 1, training_calls
        call trained%train_step(inputs(:, j), targets(:, j))
      end do
      step(i) = (milliseconds() - start)/training_calls
    end do
    print "(3a, es9.3, a, es9.3, a, f0.1, a)", '{"training": "', name, '", "step_ms": ', median(step), &
      ', "prediction_ms": ', median(prediction), ', "ratio": ', median(step/prediction), "}"
  end subroutine time_training

  !> Each call takes a result of the one before, so that calls cannot overlap.
  real(real64) function prediction_time(net, x, y, repeats)
    type(network_type), intent(in) :: net
    real(real32), intent(inout), contiguous :: x(:), y(:)
    integer, intent(in) :: repeats
    real(real64) :: start
    integer :: j

    start = milliseconds()
    do j = 1, repeats
      call net%predict(x, y)
      x(1) = y(1)
    end do
    prediction_time = (milliseconds() - start)/repeats
  end function prediction_time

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
