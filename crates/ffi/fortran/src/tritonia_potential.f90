!> Interatomic potentials. Arrays have a column for each atom, pair or cell vector.
module tritonia_potential
  use, intrinsic :: iso_c_binding, only: c_double, c_int32_t, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: real64
  use tritonia_arrays, only: array_view, no_array, view
  use tritonia_c, only: copying, freeing, loading, report, setting_threads, to_c
  use tritonia_handles, only: adopt, assign_copy, handle_type, release
  implicit none (type, external)
  private
  public :: potential_type

  integer(c_size_t), parameter :: result_count = 6

  !> Apart from the potential, so that the assignment is inherited. One of a type's own, gfortran
  !> applies to components through a temporary, which it then frees, or overruns in an array.
  type :: holder_type
    private
    type(handle_type) :: handle
  contains
    procedure :: free
    procedure, private :: copy_from
    generic :: assignment(=) => copy_from
    final :: finalise
  end type holder_type

  type, extends(holder_type) :: potential_type
  contains
    procedure :: load, set_threads, set_halo, set_warnings, cutoff, depth, uncertainty_limit
    procedure :: evaluate, evaluate_domain
  end type potential_type

  procedure(loading), bind(c) :: tritonia_potential_load
  procedure(copying), bind(c) :: tritonia_potential_copy
  procedure(setting_threads), bind(c) :: tritonia_potential_set_threads, tritonia_potential_set_warnings
  procedure(freeing), bind(c) :: tritonia_potential_free

  interface
    integer(c_int32_t) function tritonia_potential_set_halo(potential, width) bind(c)
      import :: c_double, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: potential
      real(c_double), value :: width
    end function tritonia_potential_set_halo

    integer(c_int32_t) function tritonia_potential_range(potential, cutoff, depth) bind(c)
      import :: c_double, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: potential
      real(c_double), intent(out), optional :: cutoff
      integer(c_size_t), intent(out), optional :: depth
    end function tritonia_potential_range

    integer(c_int32_t) function tritonia_potential_uncertainty_limit(potential, limit) bind(c)
      import :: c_double, c_int32_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: potential
      real(c_double), intent(out) :: limit
    end function tritonia_potential_uncertainty_limit

    integer(c_int32_t) function tritonia_potential_evaluate(potential, numbers, positions, cell, &
      periodic, results, count) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: potential
      type(array_view), intent(in), target :: numbers, positions, cell, periodic, results(*)
      integer(c_size_t), value :: count
    end function tritonia_potential_evaluate

    integer(c_int32_t) function tritonia_potential_evaluate_domain(potential, numbers, positions, &
      pairs, owners, first_index, results, count) bind(c)
      import :: array_view, c_int32_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: potential
      type(array_view), intent(in), target :: numbers, positions, pairs, owners, results(*)
      integer(c_int32_t), value :: first_index
      integer(c_size_t), value :: count
    end function tritonia_potential_evaluate_domain
  end interface

contains

  subroutine load(self, path, stat, errmsg)
    class(potential_type), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: new
    integer(c_int32_t) :: status

    status = tritonia_potential_load(to_c(path), new)
    call adopt(self%handle, new, tritonia_potential_free, status, stat, errmsg)
  end subroutine load

  subroutine set_threads(self, count, stat, errmsg)
    class(potential_type), intent(inout) :: self
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_potential_set_threads(self%handle%pointer, int(count, c_int32_t)), stat, errmsg)
  end subroutine set_threads

  !> States that ghosts cover all atoms within `width` of a local atom.
  subroutine set_halo(self, width, stat, errmsg)
    class(potential_type), intent(inout) :: self
    real(real64), intent(in) :: width
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_potential_set_halo(self%handle%pointer, width), stat, errmsg)
  end subroutine set_halo

  !> Whether the next atom that is far outside the training data gets a line on standard error.
  subroutine set_warnings(self, warns)
    class(potential_type), intent(inout) :: self
    logical, intent(in) :: warns

    call report(tritonia_potential_set_warnings(self%handle%pointer, merge(1_c_int32_t, 0_c_int32_t, warns)))
  end subroutine set_warnings

  !> The uncertainty beyond which an atom is far outside the training data, or 0 if there is none.
  real(real64) function uncertainty_limit(self)
    class(potential_type), intent(in) :: self

    call report(tritonia_potential_uncertainty_limit(self%handle%pointer, uncertainty_limit))
  end function uncertainty_limit

  !> The distance within which atoms are neighbours.
  real(real64) function cutoff(self)
    class(potential_type), intent(in) :: self

    call report(tritonia_potential_range(self%handle%pointer, cutoff=cutoff))
  end function cutoff

  !> How many cut-offs away an atom can affect another's energy.
  integer function depth(self)
    class(potential_type), intent(in) :: self
    integer(c_size_t) :: layers

    call report(tritonia_potential_range(self%handle%pointer, depth=layers))
    depth = int(layers)
  end function depth

  !> Atoms in open space, or in a cell that repeats along each vector unless `periodic` says not.
  recursive subroutine evaluate(self, numbers, positions, energy, forces, virial, stress, &
    atom_energies, cell, periodic, stat, errmsg, uncertainties)
    class(potential_type), intent(in) :: self
    integer, intent(in), target :: numbers(:)
    real(real64), intent(in), target :: positions(:, :)
    real(real64), intent(out), target, optional :: energy, forces(:, :), virial(:, :), stress(:, :)
    real(real64), intent(out), target, optional :: atom_energies(:), uncertainties(:)
    real(real64), intent(in), target, optional :: cell(:, :)
    logical, intent(in), optional :: periodic(3)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, target :: repeats(3)

    repeats = merge(1, 0, present(cell))
    if (present(periodic)) repeats = merge(1, 0, periodic)
    call report(tritonia_potential_evaluate(self%handle%pointer, view(numbers), view(positions), &
      any_view(cell), view(repeats), [any_view(energy), any_view(forces), any_view(virial), &
      any_view(stress), any_view(atom_energies), any_view(uncertainties)], &
      result_count), stat, errmsg)
  end subroutine evaluate

  !> Local atoms and then ghosts, with a full list of `pairs`. `owners` gives the local atom that each
  !> ghost is an image of, or 0. Ghosts need `set_halo`.
  recursive subroutine evaluate_domain(self, numbers, positions, pairs, energy, forces, virial, &
    atom_energies, owners, stat, errmsg, uncertainties)
    class(potential_type), intent(in) :: self
    integer, intent(in), target :: numbers(:), pairs(:, :)
    real(real64), intent(in), target :: positions(:, :)
    real(real64), intent(out), target, optional :: energy, forces(:, :), virial(:, :), atom_energies(:)
    real(real64), intent(out), target, optional :: uncertainties(:)
    integer, intent(in), target, optional :: owners(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(array_view) :: ghosts

    ghosts = no_array
    if (present(owners)) ghosts = view(owners)
    call report(tritonia_potential_evaluate_domain(self%handle%pointer, view(numbers), &
      view(positions), view(pairs), ghosts, 1_c_int32_t, [any_view(energy), any_view(forces), &
      any_view(virial), no_array, any_view(atom_energies), any_view(uncertainties)], &
      result_count), stat, errmsg)
  end subroutine evaluate_domain

  pure recursive type(array_view) function any_view(x)
    real(real64), intent(in), target, optional :: x(..)

    any_view = no_array
    if (present(x)) any_view = view(x)
  end function any_view

  impure elemental subroutine copy_from(self, other)
    class(holder_type), intent(inout) :: self
    class(holder_type), intent(in) :: other

    call assign_copy(self%handle, other%handle%pointer, tritonia_potential_copy, tritonia_potential_free)
  end subroutine copy_from

  !> Empties the potential now, rather than when it goes out of scope.
  impure elemental subroutine free(self)
    class(holder_type), intent(inout) :: self

    call release(self%handle, tritonia_potential_free)
  end subroutine free

  impure elemental subroutine finalise(self)
    type(holder_type), intent(inout) :: self

    call self%free()
  end subroutine finalise

end module tritonia_potential
