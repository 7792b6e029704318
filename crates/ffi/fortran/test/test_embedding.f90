!> Prediction from OpenMP threads and pure procedures, under traps and other floating-point modes.
program test_embedding
  use, intrinsic :: ieee_arithmetic, only: ieee_down, ieee_get_rounding_mode, ieee_is_finite, &
    ieee_nearest, ieee_round_type, ieee_set_rounding_mode, operator(==)
  use, intrinsic :: ieee_exceptions, only: ieee_all, ieee_get_flag, ieee_get_halting_mode, &
    ieee_set_flag, ieee_usual
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use checks, only: check, finish, same
  use tritonia, only: actv_layer_type, full_layer_type, network_type
  implicit none (type, external)
  integer, parameter :: samples = 1500
  type(network_type) :: net
  real(dp) :: x(11, samples), y(3, samples), again(3, samples)
  logical :: halting(size(ieee_usual)), halted_before(size(ieee_usual)), flags(size(ieee_all))
  type(ieee_round_type) :: rounding
  integer :: i, last

  call net%add(full_layer_type(num_inputs=11, num_outputs=37, activation="sigmoid"))
  call net%add(full_layer_type(num_outputs=3))
  call net%add(actv_layer_type("softmax"))
  call net%compile()
  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(x)
  ! Large enough to overflow an exponential.
  x(:, 1:9) = 1e4_dp*(x(:, 1:9) - 0.5_dp)
  call net%predict(x, y)

  again = 0
  !$omp parallel do num_threads(8) schedule(dynamic) private(last)
  do i = 1, samples, 10
    last = i + mod(i/10, 9)
    call net%predict(x(:, i:last), again(:, i:last))
    call net%predict(x(:, last + 1:i + 9), again(:, last + 1:i + 9))
  end do
  call check(same([again], [y]), "batches of changing size from eight threads")

  again = 0
  do concurrent (i = 1:samples)
    again(:, i) = closure(net, x(:, i))
  end do
  call check(same([again], [y]), "a pure function")

  call ieee_get_halting_mode(ieee_usual, halted_before)
  call ieee_set_rounding_mode(ieee_down)
  call ieee_set_flag(ieee_all, .false.)
  call net%predict(x, again)
  call ieee_get_flag(ieee_all, flags)
  call ieee_get_rounding_mode(rounding)
  call ieee_get_halting_mode(ieee_usual, halting)
  call ieee_set_rounding_mode(ieee_nearest)
  call check(same([again], [y]), "another rounding mode")
  call check(rounding == ieee_down .and. .not. any(flags), "the mode and the flags are kept")
  call check(all(halting .eqv. halted_before), "the traps are kept")

  x(:, 1) = huge(x)
  call net%predict(x(:, 1), y(:, 1))
  call check(.not. any(ieee_is_finite(y(:, 1))), "an overflow gives NaN, and no trap")
  call finish()

contains

  pure function closure(network, state) result(tendency)
    type(network_type), intent(in) :: network
    real(dp), intent(in) :: state(:)
    real(dp) :: tendency(3)

    call network%predict(state, tendency)
  end function closure

end program test_embedding
