!> A potential equals Rust's, from a cell and from a neighbour list with ghosts.
program test_potential
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use checks, only: check, finish, near, reference, same
  use tritonia, only: potential_type
  implicit none (type, external)
  integer, parameter :: numbers(5) = [1, 8, 1, 6, 8], images = 9
  type(potential_type) :: loaded, slab
  real(dp) :: cell(3, 3), positions(3, 5*images), forces(4, 5*images), energy, again, parts(5)
  real(dp) :: stress(3, 3), virial(3, 3)
  integer, allocatable :: pairs(:)
  character(200) :: message
  integer :: i, j, stat

  call loaded%load("slab.safetensors")
  slab = loaded
  call loaded%free()
  call check(slab%depth() == 2, "the depth")
  cell = reshape(reference("slab.cell"), shape(cell))
  positions(:, :5) = reshape(reference("slab.positions"), [3, 5])
  call slab%evaluate(numbers, positions(:, :5), energy, forces(2:, :5), stress=stress, &
    atom_energies=parts, cell=cell, periodic=[.true., .true., .false.])
  call check(same([forces(2:, :5)], reference("slab.forces")), "the forces")
  call check(same([stress], reference("slab.stress")), "the stress")
  call check(same(parts, reference("slab.atom_energies")), "the atoms' energies")

  do i = 1, images - 1
    positions(:, 5*i + 1:5*i + 5) = positions(:, :5) &
      + spread(matmul(cell(:, :2), modulo([i, i/3] + 1, 3) - 1), 2, 5)
  end do
  allocate (pairs(0))
  do i = 1, 5
    do j = 1, size(positions, 2)
      if (j == i) cycle
      if (norm2(positions(:, j) - positions(:, i)) < slab%cutoff() + 0.5_dp) pairs = [pairs, i, j]
    end do
  end do
  call with_ghosts()
  call check(stat /= 0 .and. index(message, "set_halo") > 0, "ghosts need a halo")
  call slab%set_halo(0.9_dp*slab%cutoff())
  call with_ghosts()
  call check(stat /= 0 .and. index(message, "too thin") > 0, "a thin halo")
  call slab%set_halo(slab%cutoff())
  call with_ghosts()
  call check(near([again], [energy], 1e-13_dp), "the energy with ghosts")
  call check(near([forces(:3, :5)], reference("slab.forces"), 1e-13_dp), "the forces with ghosts")
  call check(near([virial], reference("slab.virial"), 1e-13_dp), "the virial with ghosts")

  call loaded%load("cluster.safetensors")
  call loaded%set_warnings(.false.)
  call loaded%evaluate(numbers, positions(:, :5), uncertainties=parts)
  call check(same(parts, reference("cluster.uncertainties")), "the uncertainties")
  call check(maxval(parts) < loaded%uncertainty_limit(), "their limit")
  call finish()

contains

  subroutine with_ghosts()
    call slab%evaluate_domain([(numbers, i = 1, images)], positions, reshape(pairs, [2, size(pairs)/2]), &
      again, forces(:3, :), virial, owners=[([1, 2, 3, 4, 5], i = 2, images)], stat=stat, errmsg=message)
  end subroutine with_ghosts

end program test_potential
