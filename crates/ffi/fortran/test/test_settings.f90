!> Each setting acts, or is refused.
program test_settings
  use, intrinsic :: iso_fortran_env, only: real32, dp => real64
  use checks, only: check, finish, near
  use tritonia, only: adam_optimiser_type, batchnorm1d_layer_type, batchnorm2d_layer_type, &
    conv1d_layer_type, conv2d_layer_type, dropout_layer_type, full_layer_type, input_layer_type, layer, &
    layer_type, maxpool3d_layer_type, network_type, pad1d_layer_type, set_device, sgd_optimiser_type
  implicit none (type, external)
  character(300) :: message
  integer :: stat

  call random_init(repeatable=.true., image_distinct=.false.)
  call schedules()
  call measures()
  call shapes()
  call made_networks()
  call own_loss()
  call devices()
  call finish()

contains

  subroutine refused(words)
    character(*), intent(in) :: words

    call check(stat /= 0 .and. index(message, words) > 0, words // ", not: " // trim(message))
    message = ""
  end subroutine refused

  !> Also trains on the device that TRITONIA_TEST_DEVICE names, if any.
  subroutine devices()
    type(network_type) :: net, there
    real(dp) :: x(3, 40), y(1, 40), expected(1, 40), found(1, 40), slopes(3, 40, 2)
    character(8) :: device
    integer :: step

    call set_device("gpu", stat, message)
    call refused("cpu, cuda or xla")
    call get_environment_variable("TRITONIA_TEST_DEVICE", device, status=stat)
    if (stat /= 0) return

    call random_number(x)
    y(1, :) = sum(x**2, 1)
    call net%add(full_layer_type(8, 3, activation="tanh"))
    call net%add(full_layer_type(num_outputs=1))
    call net%compile(adam_optimiser_type(0.01_dp), "mse")
    there = net
    do step = 1, 5
      call net%train_step(x, y)
    end do
    call net%predict(x, expected)
    call net%vjp(x, y, slopes(:, :, 1))
    call set_device(device)
    do step = 1, 5
      call there%train_step(x, y)
    end do
    call there%predict(x, found)
    call there%vjp(x, y, slopes(:, :, 2))
    call check(near([found], [expected], 1e-5_dp), "predictions after training on a device")
    call check(near([slopes(:, :, 2)], [slopes(:, :, 1)], 1e-5_dp), "gradients on a device")
    call set_device("cpu")
    call there%predict(x, found)
    call check(near([found], [expected], 1e-5_dp), "weights that come back from a device")
  end subroutine devices

  subroutine schedules()
    type(network_type) :: net
    real(dp) :: one(1, 1), far(1, 1), weight(1)

    one = 1
    far = 1000
    call net%add(full_layer_type(1, 1, use_bias=.false., kernel_initialiser="zeros"))
    call net%compile(sgd_optimiser_type(1, keys="schedule = { kind = 'exponential', factor = 0.25 }"), "mae")
    call net%train_step(one, far)
    call net%train_step(one, far)
    call net%update([-1.0_dp])
    call net%train(one, far, num_epochs=2)
    call net%get_params(weight)
    call check(near(weight, [sum(0.25_dp**[0, 1, 2, 3, 4])], 1e-7_dp), "a schedule, on every route")

    call net%set_training("optimiser.schedule = 'plateau'")
    call net%train(one, far)
    call net%train_step(one, far, stat=stat, errmsg=message)
    call refused("counts epochs")
    call net%set_training("optimiser.schedule = { kind = 'warm_up', length = 3, per = 'epoch' }")
    call net%update([1.0_dp], stat, message)
    call refused("counts epochs")
    call net%set_training("train.accumulate = 4")
    call net%train_step(one, far, stat=stat, errmsg=message)
    call refused("`train.accumulate`")
    call net%set_training("train.early_stopping.patience = 4")
    call net%train_step(one, far, stat=stat, errmsg=message)
    call refused("`train.early_stopping`")
    call net%compile(sgd_optimiser_type(2))
    call net%train(one, far, num_epochs=12, stat=stat, errmsg=message)
    call refused("diverged")
  end subroutine schedules

  subroutine measures()
    type(network_type) :: net, copy
    real(dp) :: p(2, 4), y(2, 4), scores(4)

    p(1, :) = [0.9_dp, 0.8_dp, 0.3_dp, 0.4_dp]
    p(2, :) = 1 - p(1, :)
    y(1, :) = [1, 1, 0, 1]
    y(2, :) = 1 - y(1, :)
    call net%add(layer('kind = "identity"', [2]))
    call net%compile(loss_method="cce", accuracy_method="Cat", precision=dp)
    copy = net
    call copy%test(p, y, scores(1))
    call net%test(p, y, scores(2), "loss")
    call net%compile(loss_method="bce", accuracy_method="binary_accuracy")
    call net%test(p, y, scores(3))
    call net%compile(loss_method="mae")
    call net%test(p, y, scores(4))
    call check(near(scores, [0.75_dp, -log(0.9_dp*0.8_dp*0.7_dp*0.4_dp)/4, 0.75_dp, 0.3_dp], 1e-14_dp), &
      "`test` gives the `accuracy_method`")
  end subroutine measures

  subroutine compile_pair(first, second)
    type(layer_type), intent(in) :: first, second
    type(network_type) :: net

    call net%add(first)
    call net%add(second)
    call net%compile(stat=stat, errmsg=message)
  end subroutine compile_pair

  subroutine shapes()
    type(network_type) :: net

    call net%add(full_layer_type(5, 3))
    call net%add(full_layer_type(4, 5))
    call net%add(full_layer_type(2, 4))
    call net%add(layer('kind = "concat", from = ["0", "2"]'))
    call net%add(full_layer_type(1, 6))
    call net%compile(stat=stat, errmsg=message)
    call refused("layer 5 gets samples of the shape [7]")
    call compile_pair(full_layer_type(5, 3), full_layer_type(1, 6))
    call refused("layer 2 gets samples of the shape [5], but its `num_inputs` or `input_shape` is [6]")
    call compile_pair(input_layer_type([4]), full_layer_type(1, 3))
    call refused("is [3]")
    call compile_pair(conv2d_layer_type([7, 5, 1], 2), batchnorm2d_layer_type([3, 5, 2]))
    call refused("the shape [5, 3, 2]")
    call compile_pair(conv2d_layer_type([7, 5, 1], 2), full_layer_type(1, 5*3*2))
    call check(stat == 0, "the right `num_inputs` after a grid")
    call compile_pair(conv2d_layer_type([9, 9]), full_layer_type(1))
    call refused("layer 1 gets samples of the shape [9, 9], but a 2d layer takes 3 axes")
    call compile_pair(conv1d_layer_type([9, 2]), maxpool3d_layer_type())
    call refused("a 3d layer")
    call compile_pair(input_layer_type([4, 1]), pad1d_layer_type(2, "valid"))
    call refused("valid")
    call compile_pair(full_layer_type(5, 3, activation="tnah"), full_layer_type(1, 6))
    call refused("did you mean `tanh`?")
  end subroutine shapes

  subroutine made_networks()
    type(network_type) :: net
    real :: x(2), y(1)

    x = 0
    call net%add(full_layer_type(1, 2))
    call net%compile(precision=64, stat=stat, errmsg=message)
    call refused("`real32` or `real64`")
    call net%compile()
    call net%compile(precision=real32)
    call net%compile(precision=dp, stat=stat, errmsg=message)
    call refused("`precision` cannot change")

    call net%add(full_layer_type(1))
    call net%predict(x, y, stat=stat, errmsg=message)
    call refused("not compiled")
    call net%compile(stat=stat, errmsg=message)
    call refused("cannot be added")
    call net%predict(x, y, stat=stat)
    call check(stat == 0, "layers that are refused leave the network as it was")

    call net%build("model.file = 'dense.safetensors'", [6], stat, message)
    call refused("cannot take the shape")
  end subroutine made_networks

  !> The mean squared error, by `predict`, `vjp` and `update`.
  subroutine own_step(net, x, y)
    type(network_type), intent(inout) :: net
    real(dp), intent(in) :: x(:, :), y(:, :)
    real(dp) :: p(size(y, 1), size(y, 2))
    real(dp), allocatable :: gradient(:)

    allocate (gradient(net%get_num_params()))
    call net%predict(x, p)
    call net%vjp(x, 2*(p - y)/size(y), params_gradient=gradient)
    call net%update(gradient, stat, message)
  end subroutine own_step

  subroutine own_loss()
    type(network_type) :: net, twin
    real(dp) :: x(2, 40), y(1, 40), p(1, 40), q(1, 40)
    integer :: step

    call random_number(x)
    y(1, :) = 2*(x(1, :) - x(2, :))
    x = 900 + 50*x
    call net%add(batchnorm1d_layer_type([2]))
    call net%add(full_layer_type(1))
    call net%compile(adam_optimiser_type(0.05))
    do step = 1, 200
      call own_step(net, x, y)
    end do
    call net%predict(x, p)
    call check(sum((p - y)**2)/size(y) < 1e-3_dp, "batch norm learns from a loss of the caller's")

    call net%free()
    call net%add(batchnorm1d_layer_type([2]))
    call net%add(dropout_layer_type(0.25))
    call net%add(full_layer_type(1))
    call net%compile(precision=dp)
    twin = net
    call own_step(net, x, y)
    call refused("set_training_mode")
    call net%set_params([1, 1, 0, 0, 1, -1, 0]*1.0_dp)
    call twin%set_params([1, 1, 0, 0, 1, -1, 0]*1.0_dp)
    call net%set_training_mode()
    do step = 1, 3
      call own_step(net, x, y)
      call twin%train_step(x, y)
    end do
    call net%set_inference_mode()
    call net%predict(x, p)
    call twin%predict(x, q)
    call check(near([p], [q], 1e-10_dp), "the training mode takes the steps of `train_step`")
  end subroutine own_loss

end program test_settings
