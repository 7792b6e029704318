!> Results equal Rust's for every kind, rank and layout of array.
program test_arrays
  use, intrinsic :: iso_fortran_env, only: real32, dp => real64
  use checks, only: check, finish, near, reference, same
  use tritonia, only: network_type, no_array, tritonia_bad_shape, view
  implicit none (type, external)

  call rank_five()
  call layouts()
  call derivatives()
  call lists()
  call finish()

contains

  subroutine rank_five()
    type(network_type) :: net
    real(dp) :: x(5, 4, 3, 2, 6), y(4, 2, 3, 7, 6), wide(0:11, 5, 3, 4, 6), out(4, 3, 3, 14, 7)
    real(dp) :: x_first(6, 5, 4, 3, 2), y_first(6, 4, 2, 3, 7), one(4, 2, 3, 7)

    call net%load("grid.safetensors")
    x = reshape(reference("grid.x"), shape(x))
    call net%predict(x, y)
    call check(same([y], reference("grid.y")), "rank 5")

    wide = 0
    out = 0
    wide(10:2:-2, 2:5, :, 1:3:2, :) = x
    call net%predict(wide(10:2:-2, 2:5, :, 1:3:2, :), out(:, 1:3:2, 3:1:-1, ::2, 2:))
    call check(same([out(:, 1:3:2, 3:1:-1, ::2, 2:)], [y]), "sections of rank 5")
    call check(count(abs(out) > 0) == size(y), "nothing else is written")

    x_first = reshape(x, shape(x_first), order=[2, 3, 4, 5, 1])
    call net%predict(x_first, y_first, batch_first=.true.)
    call check(same([y_first(5, :, :, :, :)], [y(:, :, :, :, 5)]), "rank 5 with the batch first")
    call net%predict(x_first(3, :, :, :, :), one)
    call check(same([one], [y(:, :, :, :, 3)]), "rank 4 without a batch")
  end subroutine rank_five

  subroutine layouts()
    type :: cell_type
      real(real32) :: mass
      real(dp) :: field
    end type cell_type
    type(network_type) :: net
    type(cell_type) :: cells(7, 5)
    real(dp) :: x(7, 5), y(3, 5), columns(5, 3), one(3), wrong(5, 3)
    real(real32) :: single(3, 5)
    character(200) :: message
    integer :: stat

    call net%load("dense.safetensors")
    x = reshape(reference("dense.x"), shape(x))
    call net%predict(x, y)
    call check(near([y], reference("dense.y"), 1e-6_dp), "real64 arrays for an f32 model")
    call net%predict(real(x, real32), single)
    call check(same([real(single, dp)], [y]), "real32 arrays")
    call net%predict(transpose(x), columns, batch_first=.true.)
    call check(same([transpose(columns)], [y]), "(ncol, nlev)")
    call net%predict(x(:, 4), one)
    call check(same(one, y(:, 4)), "rank 1")
    call net%predict(x(:, [5, 2]), columns(1:3, 1:2))
    call check(same([columns(1:3, 1:2)], [y(:, [5, 2])]), "a vector subscript")
    cells%field = x
    call net%predict(cells%field, y(3:1:-1, :))
    call check(same([y(3:1:-1, :)], [real(single, dp)]), "a component of an array")
    call net%predict(x(:, 3:2), y(:, 3:2), stat=stat)
    call check(stat == 0, "an empty batch")

    call net%predict(x, wrong, stat=stat, errmsg=message)
    call check(stat == tritonia_bad_shape .and. index(message, "[5, 3], not [3, 5]") > 0, message)
    call check(all(net%input_shape(1) == [7, -1]) .and. net%input_name(1) == "x", "the signature")
  end subroutine layouts

  subroutine derivatives()
    type(network_type) :: net
    real(dp) :: x(7, 5), dx(7, 5), dy(3, 5), matrix(3, 7, 5), columns(5, 3, 7), one(3, 7), flat(102)
    integer :: step

    call net%load("dense.safetensors")
    x = reshape(reference("dense.x"), shape(x))
    call net%jvp(x, reshape(reference("dense.direction"), shape(x)), dy)
    call check(near([dy], reference("dense.jvp"), 1e-6_dp), "jvp")
    dy = reshape(reference("dense.upstream"), shape(dy))
    call net%vjp(x, dy, dx, flat)
    call check(near([dx], reference("dense.vjp"), 1e-6_dp), "vjp")
    call check(near(flat, reference("dense.parameter_gradient"), 1e-6_dp), "the parameters' gradient")

    call net%jacobian(x, matrix)
    call check(near([matrix], [reshape(reference("dense.jacobian"), shape(matrix), order=[2, 1, 3])], &
      1e-6_dp), "the Jacobian")
    call net%jacobian(transpose(x), columns, batch_first=.true.)
    call check(same([columns(2, :, :)], [matrix(:, :, 2)]), "the Jacobian with the batch first")
    call net%jacobian(x(:, 4), one)
    call check(near([one], [matrix(:, :, 4)], 1e-6_dp), "the Jacobian of one sample")

    call net%set_training("optimiser.learning_rate = 0.01")
    do step = 1, 3
      call net%train_step(x, dy)
    end do
    call net%get_params(flat)
    call check(near(flat, reference("dense.trained"), 1e-6_dp), "three steps")
  end subroutine derivatives

  subroutine lists()
    type(network_type) :: net
    real(dp), target :: x(4, 5), picked(10, 3), ones(5), gradient(4, 5)
    real(real32), target :: norm(5)
    integer, target :: picks(3)

    call net%load("pair.safetensors")
    x = reshape(reference("pair.x"), shape(x))
    picks = [3, 0, 3]
    picked = 0
    norm = 0
    call net%predict([view(x), view(picks)], [view(picked(::2, :), batch_first=.true.), view(norm)])
    call check(same([transpose(picked(::2, :))], reference("pair.picked")), "the first of two outputs")
    call check(near(real(norm, dp), reference("pair.norm"), 1e-7_dp), "the second of two outputs")

    ones = 1
    gradient = 0
    call net%vjp([view(x), view(picks)], [no_array, view(ones)], [view(gradient), no_array])
    call check(same([gradient], [2*x]), "a gradient by one of two inputs")
    call check(net%get_num_inputs() + net%get_num_outputs() == 4, "the counts")
    call check(net%output_name(2) == "norm", "an output's name")
    call check(all(net%output_shape(1, [view(x), view(picks)]) == [3, 5]), "an output's shape")
  end subroutine lists

end program test_arrays
