!> Fits a sine in three ways, each of which TensorBoard shows: `tensorboard --logdir runs`.
program sweep
  use tritonia, only: adam_optimiser_type, full_layer_type, network_type, view
  use tritonia_files, only: log_scalar
  implicit none (type, external)
  real, target :: x(1, 200), y(1, 200)
  type(network_type) :: net
  character(20) :: folder
  integer :: i

  x(1, :) = [(i/30.0 - 3, i=1, 200)]
  y = sin(x)

  ! A loop of one's own, and a sweep of such loops.
  if (fitted("runs/sine", 16, 0.01) > 1e-3) error stop "the sine is not fitted"
  do i = 1, 5
    write (folder, "(a, i0)") "runs/sweep/", i
    print "(a, i3, es9.1)", "width and loss", 2**i, fitted(folder, 2**i, 0.1/i)
  end do

  ! A whole job, which also holds out samples and writes its history.
  call net%run_job("data.validation = 0.2" // new_line("a") &
    // 'model.layers = [{ kind = "linear", outputs = 16 }, "tanh", { kind = "linear", outputs = 1 }]' &
    // new_line("a") // "train = { epochs = 200, tensorboard = true }" // new_line("a") &
    // "optimiser.learning_rate = 0.01", ["data.inputs ", "data.targets"], [view(x), view(y)], &
    folder="runs/job", overwrite=.true.)
  print "(a, es9.1)", "validation loss", net%metric("validation_loss")

contains

  real function fitted(run, width, rate) result(loss)
    character(*), intent(in) :: run
    integer, intent(in) :: width
    real, intent(in) :: rate
    type(network_type) :: own
    integer :: step

    call own%add(full_layer_type(num_inputs=1, num_outputs=width, activation="tanh"))
    call own%add(full_layer_type(num_outputs=1))
    call own%compile(adam_optimiser_type(rate))
    do step = 1, 1000
      call own%train_step(x, y, loss)
      if (mod(step, 10) == 0) call log_scalar(run, "loss", loss, step)
    end do
  end function fitted

end program sweep
