!> A heat solver that learns its closure as it runs, and then uses it.
!>
!> A ring is made of thin layers of two materials, of which one conducts better when hot. A fine
!> grid resolves the layers. While it runs, a network learns the flux through the faces of a grid
!> that is eight times as coarse. The coarse solver then runs alone, from a state it has not seen.
program heat_closure
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use tritonia, only: adam_optimiser_type, full_layer_type, network_type
  implicit none (type, external)
  integer, parameter :: cells = 32, ratio = 8, steps = 50, runs = 60
  real(dp), parameter :: pi = acos(-1.0_dp)
  !> The time step over the square of the spacing, on either grid.
  real(dp), parameter :: fourier = 0.4_dp
  !> Brings differences and fluxes to about 1.
  real(dp), parameter :: gain = 8
  type(network_type) :: closure
  real(dp) :: fine(cells*ratio), learned(cells), plain(cells), flux(cells), loss, errors(2)
  integer :: run, step

  call closure%add(full_layer_type(num_inputs=2, num_outputs=16, activation="tanh"))
  call closure%add(full_layer_type(num_outputs=16, activation="tanh"))
  call closure%add(full_layer_type(num_outputs=1))
  call closure%compile(adam_optimiser_type(0.01, keys="schedule = { kind = 'cosine', length = 3000 }"))

  call random_init(repeatable=.true., image_distinct=.false.)
  do run = 1, runs
    fine = random_state()
    do step = 1, steps
      call advance_fine(fine)
      call closure%train_step(features(coarsened(fine)), gain*resolved_flux(fine), loss)
    end do
    if (mod(run, 15) == 0) print "(a, i3, a, es9.2)", "run", run, ": loss", loss
  end do

  fine = random_state()
  learned = coarsened(fine)
  plain = learned
  do step = 1, steps
    call advance_fine(fine)
    call closure%predict(features(learned), flux)
    call conduct(learned, flux/gain)
    call conduct(plain, (1 + poor_conductivity(at_faces(plain)))/2*drop(plain))
  end do
  errors = [norm2(plain - coarsened(fine)), norm2(learned - coarsened(fine))]/sqrt(real(cells, dp))
  print "(a, es9.2)", "error with the mean conductivity:", errors(1)
  print "(a, es9.2)", "error with the learned closure:  ", errors(2)
  if (errors(2) > errors(1)/10) error stop "the closure should be ten times better"

contains

  !> Two waves of random heights and phases, between 0 and 1.
  function random_state() result(u)
    real(dp) :: u(cells*ratio), x(cells*ratio), draws(3)
    integer :: i

    call random_number(draws)
    x = 2*pi*[(i, i = 1, size(x))]/size(x)
    u = 0.5_dp + 0.3_dp*sin(x + 2*pi*draws(1)) + 0.2_dp*draws(2)*sin(2*x + 2*pi*draws(3))
  end function random_state

  !> Relative to the good conductor, whose conductivity is 1.
  elemental real(dp) function poor_conductivity(temperature)
    real(dp), intent(in) :: temperature

    poor_conductivity = 0.05_dp + 0.4_dp*temperature**2
  end function poor_conductivity

  !> Face `i` lies between cell `i` and the next.
  pure function at_faces(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: at_faces(size(u))

    at_faces = (u + cshift(u, 1))/2
  end function at_faces

  pure function drop(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: drop(size(u))

    drop = u - cshift(u, 1)
  end function drop

  !> One step, for the flux through each face times the spacing.
  pure subroutine conduct(u, outflow)
    real(dp), intent(inout) :: u(:)
    real(dp), intent(in) :: outflow(:)

    u = u - fourier*(outflow - cshift(outflow, -1))
  end subroutine conduct

  pure function layered_flux(u) result(outflow)
    real(dp), intent(in) :: u(:)
    real(dp) :: outflow(size(u)), conductivity(size(u))

    conductivity = poor_conductivity(at_faces(u))
    conductivity(::2) = 1
    outflow = conductivity*drop(u)
  end function layered_flux

  !> Advances the fine grid by one coarse step.
  pure subroutine advance_fine(u)
    real(dp), intent(inout) :: u(:)
    integer :: i

    do i = 1, ratio**2
      call conduct(u, layered_flux(u))
    end do
  end subroutine advance_fine

  pure function coarsened(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: coarsened(cells)

    coarsened = sum(reshape(u, [ratio, cells]), dim=1)/ratio
  end function coarsened

  pure function resolved_flux(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: resolved_flux(cells), outflow(size(u))

    outflow = layered_flux(u)
    resolved_flux = ratio*outflow(ratio::ratio)
  end function resolved_flux

  !> What the closure sees of each face.
  pure function features(u)
    real(dp), intent(in) :: u(:)
    real(dp) :: features(2, size(u))

    features(1, :) = 2*at_faces(u) - 1
    features(2, :) = gain*drop(u)
  end function features

end program heat_closure
