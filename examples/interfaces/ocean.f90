!> Trains the surrogate of `ocean.toml` on `ocean.nc`, once on rollouts and once on single steps. It
!> then takes the place of the ocean model in a time loop, over steps that training has not seen.
program ocean
  use tritonia, only: network_type, view
  use tritonia_files, only: read_array, shape_in_file
  use, intrinsic :: ieee_arithmetic, only: ieee_is_nan
  implicit none (type, external)
  integer, parameter :: steps = 50, starts(*) = [682, 699, 716, 733, 750]
  real, allocatable, target :: truth(:, :, :, :), wind(:, :, :, :), depth(:, :, :)
  integer, allocatable :: n(:)
  type(network_type) :: rollouts, single_steps
  real :: errors(2)

  allocate (n, source=shape_in_file("ocean.nc", "wind"))
  allocate (truth(n(1), n(2), 3, n(3)), wind(n(1), n(2), 1, n(3)), depth(n(1), n(2), 1))
  call read_array("ocean.nc", truth, "height,u,v")
  call read_array("ocean.nc", wind, "wind")
  call read_array("ocean.nc", depth, "depth")

  call rollouts%run_job("ocean.toml", folder="runs/ocean", overwrite=.true.)
  ! With twice the windows and three times the epochs, it calls its network as often.
  call single_steps%run_job("ocean.toml", settings=[character(30) :: "data.windows={}", "train.epochs=48", &
    "train.batch_size=4"])
  errors = [error_of(rollouts), error_of(single_steps)]
  print "(a, i0, a, f6.3, a, f6.3)", "relative error over ", steps, " steps: trained on rollouts", &
    errors(1), ", on single steps", errors(2)
  if (.not. (errors(1) < 0.3 .and. errors(1) < errors(2))) error stop "the rollouts have not helped"

contains

  real function error_of(surrogate)
    type(network_type), intent(in) :: surrogate
    real, allocatable, target :: state(:, :, :), next(:, :, :)
    real :: missed, total
    integer :: run, time

    missed = 0
    total = 0
    allocate (state, next, mold=truth(:, :, :, 1))
    do run = 1, size(starts)
      state(:, :, :) = truth(:, :, :, starts(run))
      do time = starts(run), starts(run) + steps - 1
        call surrogate%predict([view(state), view(wind(:, :, :, time)), view(depth)], [view(next)])
        state(:, :, :) = next
        ! Land is NaN in the file, and stays so.
        associate (wanted => truth(:, :, :, time + 1))
          missed = missed + sum((state - wanted)**2, mask=.not. ieee_is_nan(wanted))
          total = total + sum(wanted**2, mask=.not. ieee_is_nan(wanted))
        end associate
      end do
    end do
    error_of = sqrt(missed/total)
  end function error_of

end program ocean
