!> Networks that are written as in athena, and the life of a network variable.
program test_networks
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use checks, only: check, finish, near, same
  use tritonia, only: adagrad_optimiser_type, adam_optimiser_type, avgpool2d_layer_type, &
    base_optimiser_type, batchnorm2d_layer_type, clip_type, conv1d_layer_type, conv2d_layer_type, &
    dropblock2d_layer_type, dropout_layer_type, flatten_layer_type, full_layer_type, &
    input_layer_type, layer, maxpool2d_layer_type, network_type, pad2d_layer_type, &
    reshape_layer_type, rmsprop_optimiser_type, sgd_optimiser_type, tritonia_bad_argument, &
    tritonia_failed, view
  implicit none (type, external)

  call random_init(repeatable=.true., image_distinct=.false.)
  call classifier()
  call axes_are_athenas()
  call optimisers()
  call copies()
  call mistakes()
  call finish()

contains

  !> Tells which half of an image is brighter.
  subroutine classifier()
    type(network_type) :: net, loaded
    real :: x(8, 6, 1, 400), y(2, 400), p(2, 100), q(2, 100), accuracy
    integer :: i, half

    call random_number(x)
    y = 0
    do i = 1, size(x, 4)
      half = mod(i, 2)
      x(1 + 4*half:4 + 4*half, :, :, i) = x(1 + 4*half:4 + 4*half, :, :, i) + 0.5
      y(1 + half, i) = 1
    end do
    call net%add(conv2d_layer_type(input_shape=[8, 6, 1], num_filters=4, padding="same", activation="relu"))
    call net%add(batchnorm2d_layer_type(momentum=0.8))
    call net%add(maxpool2d_layer_type(pool_size=2))
    call net%add(dropblock2d_layer_type(0.05, 1))
    call net%add(full_layer_type(num_outputs=8, activation="Tanh"))
    call net%add(dropout_layer_type(rate=0.1))
    call net%add(full_layer_type(num_outputs=2, activation="softmax"))
    call net%compile(optimiser=adam_optimiser_type(learning_rate=0.01, clip_dict=clip_type(clip_norm=5)), &
      loss_method="categorical_crossentropy", accuracy_method="cat", batch_size=20)
    call net%train(x(:, :, :, :300), y(:, :300), num_epochs=5)
    call net%test(x(:, :, :, 301:), y(:, 301:), accuracy, "accuracy")
    call check(accuracy > 0.97, "a classifier learns")

    call net%predict(x(:, :, :, 301:), p)
    call net%save("classifier.safetensors")
    call loaded%load("classifier.safetensors")
    call loaded%predict(x(:, :, :, 301:), q)
    call check(same([real(p, dp)], [real(q, dp)]), "a saved network predicts the same")
  end subroutine classifier

  subroutine axes_are_athenas()
    type(network_type) :: net
    real(dp), target :: x(6, 5, 1), y(4, 7, 1), line(6, 1), z(6, 1)
    real(dp) :: expected(4, 7, 1)
    integer :: i, j

    call random_number(x)
    call net%add(input_layer_type([6, 5, 1]))
    call net%add(pad2d_layer_type([1, 2], "circular"))
    call net%add(avgpool2d_layer_type(pool_size=[2, 3], stride=[2, 1]))
    call net%add(flatten_layer_type())
    call net%add(reshape_layer_type([4, 7, 1]))
    call net%compile(precision=dp)
    call net%predict(x, y)
    do concurrent (i = 1:4, j = 1:7)
      expected(i, j, 1) = sum(x(modulo(2*i - [3, 2], 6) + 1, modulo(j - [3, 2, 1], 5) + 1, 1))/6
    end do
    call check(near([y], [expected], 1e-15_dp), "sizes for each axis are in Fortran's order")

    call net%free()
    call net%add(conv1d_layer_type([6, 1], 1, kernel_size=3, padding="circ", use_bias=.false.))
    call net%add(layer('kind = "scale", factor = 2'))
    call net%compile(precision=dp)
    call net%set_params([1.0_dp, 0.0_dp, -1.0_dp])
    line = x(:, 1, :)
    call net%predict([view(line)], [view(z)])
    call check(near([z], [2*(cshift(line, -1) - cshift(line, 1))], 1e-15_dp), "a periodic stencil")
  end subroutine axes_are_athenas

  !> The first step from 0, along a gradient of 4, has a closed form.
  subroutine optimisers()
    type(network_type) :: net

    call net%add(full_layer_type(1, num_inputs=1, use_bias=.false.))
    call net%compile(base_optimiser_type(0.1, clip_type(clip_max=3.0)), precision=dp)
    call check_step(net, 0.1_dp*3, "clipped descent")
    call net%compile(sgd_optimiser_type(momentum=0.5_dp, nesterov=.true.))
    call check_step(net, 0.01_dp*6, "Nesterov")
    call net%compile(adam_optimiser_type(0.2_dp, beta2=0.9, epsilon=1))
    call check_step(net, 0.2_dp*4/5, "Adam")
    call net%compile(rmsprop_optimiser_type(beta=0.75, epsilon=0.0, keys="clip_value = 1"))
    call check_step(net, 0.01_dp*2, "RMSprop")
    call net%compile(adagrad_optimiser_type(1, epsilon=4))
    call check_step(net, 0.5_dp, "Adagrad")
  end subroutine optimisers

  subroutine check_step(net, length, rule)
    type(network_type), intent(inout) :: net
    real(dp), intent(in) :: length
    character(*), intent(in) :: rule
    real(dp) :: weight(1)

    call net%set_params([0.0_dp])
    call net%update([4.0_dp])
    call net%get_params(weight)
    call check(near(weight, [-length], 1e-14_dp), rule)
  end subroutine check_step

  subroutine copies()
    type(network_type) :: net, ensemble(2)
    type(network_type), allocatable :: borrowed
    real(dp) :: x(2, 9), own(3), copied(3), kept(3)

    call random_number(x)
    call net%build("model.layers = [{ kind = 'linear', outputs = 1 }]", [2])
    call net%train_step(x, x(1, :))
    call net%save_checkpoint("fortran.checkpoint")
    ensemble = net
    allocate (borrowed, source=net)
    deallocate (borrowed)
    call net%train_step(x, x(1, :))
    call net%get_params(own)
    call ensemble(1)%get_params(kept)
    call ensemble(2)%train_step(x, x(1, :))
    call ensemble(2)%get_params(copied)
    call check(same(copied, own) .and. .not. same(kept, own), "a copy trains on by itself")
    call net%restore_checkpoint("fortran.checkpoint")
    call net%get_params(own)
    call check(same(own, kept) .and. net%get_num_params() == 3, "a checkpoint")
  end subroutine copies

  subroutine mistakes()
    type(network_type) :: net
    character(200) :: message
    real :: x(2), y(1)
    integer :: stat

    x = 0
    call net%predict(x, y, stat=stat, errmsg=message)
    call check(stat == tritonia_bad_argument .and. index(message, "compile") > 0, message)
    call net%add(full_layer_type(1))
    call net%compile(stat=stat, errmsg=message)
    call check(stat == tritonia_bad_argument .and. index(message, "num_inputs") > 0, message)
    call net%free()
    call net%add(full_layer_type(1, 2, activation='tanh"'))
    call net%compile(stat=stat, errmsg=message)
    call check(stat == tritonia_failed .and. index(message, "did you mean `tanh`?") > 0, message)

    call net%build("model.layers = [{ kind = 'linear', outputs = 1 }]", [2])
    call net%load("absent.txt", stat, message)
    call check(stat == tritonia_failed .and. index(message, "absent.txt") > 0, message)
    call net%predict(x, y, stat=stat)
    call check(stat == 0, "a failed load keeps the network")
    call net%train(x, y, num_epochs=0, stat=stat)
    call check(stat == tritonia_bad_argument, "no epochs")
  end subroutine mistakes

end program test_networks
