!> However a network is copied, the copy gives what the original gave then, or else an error. Which
!> ways copy bit for bit depends on the compiler. Run it under valgrind.
module copy_cases
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use checks, only: check, same
  use tritonia, only: network_type, potential_type, tritonia_bad_argument
  implicit none (type, external)
  private
  public :: assignments, components, lists, borrowers, potentials

  type :: solver_type
    type(network_type) :: net
  end type solver_type

  type :: lazy_type
    type(network_type), allocatable :: net
  end type lazy_type

contains

  !> One that multiplies by `weight`.
  subroutine make(net, weight)
    type(network_type), intent(inout) :: net
    integer, intent(in) :: weight

    call net%build("model.layers = [{ kind = 'linear', outputs = 1, bias = false }]", [1])
    call net%set_params([real(weight, dp)])
  end subroutine make

  function made(weight) result(net)
    integer, intent(in) :: weight
    type(network_type) :: net

    call make(net, weight)
  end function made

  !> A negative `weight` stands for an error alone. Otherwise one is right only if it `may_fail`.
  subroutine expect(net, weight, may_fail, what)
    type(network_type), intent(in) :: net
    integer, intent(in) :: weight
    logical, intent(in) :: may_fail
    character(*), intent(in) :: what
    character(200) :: message
    real(dp) :: y(1)
    integer :: stat

    call net%predict([1.0_dp], y, stat=stat, errmsg=message)
    if (stat == 0) then
      call check(same(y, [real(weight, dp)]), what)
    else
      call check(may_fail .and. stat == tritonia_bad_argument .and. index(message, "bit for bit") > 0, what)
    end if
  end subroutine expect

  subroutine assignments()
    type(network_type) :: a, b

    a = made(2)
    b = a
    a = a
    call expect(a, 2, .false., "assignment to itself")
    call a%set_params([3.0_dp])
    call a%free()
    call expect(b, 2, .false., "assignment")
  end subroutine assignments

  subroutine components()
    type(network_type) :: net
    type(solver_type) :: s, t
    type(lazy_type) :: p, q

    call make(net, 2)
    s = solver_type(net)
    call make(net, 3)
    call expect(s%net, 2, .true., "a structure constructor")

    call make(s%net, 4)
    t = s
    call expect(t%net, 4, .false., "a component")
    call s%net%set_params([5.0_dp])
    call expect(t%net, 4, .true., "a component, after a change")
    s = t
    call expect(s%net, 4, .true., "a component, copied back")
    call s%net%free()
    call expect(t%net, 4, .true., "a component, after `free`")

    allocate (p%net)
    call make(p%net, 6)
    q = p
    call p%net%set_params([7.0_dp])
    call expect(q%net, 6, .true., "an allocatable component, after a change")
    p = q
    call expect(p%net, 6, .true., "an allocatable component, copied back")
    call p%net%free()
    call expect(q%net, 6, .true., "an allocatable component, after `free`")
  end subroutine components

  subroutine lists()
    type(network_type), allocatable :: list(:), longer(:)
    type(solver_type), allocatable :: solvers(:)
    type(solver_type) :: last
    integer :: i

    allocate (list(2), longer(3), solvers(1))
    call make(list(1), 1)
    call make(list(2), 2)
    longer(:2) = list
    call move_alloc(longer, list)
    call expect(list(2), 2, .false., "a list that has grown by `move_alloc`")
    list(:2) = list(2:1:-1)
    call expect(list(1), 2, .true., "the first of a swap")
    call expect(list(2), 1, .true., "the second of a swap")

    call make(solvers(1)%net, 1)
    call make(last%net, 2)
    solvers = [solvers, last]
    do i = 1, size(solvers)
      call expect(solvers(i)%net, i, .true., "a list that has grown by an array constructor")
    end do
  end subroutine lists

  subroutine borrowers()
    type(network_type) :: net, assigned
    type(network_type), allocatable :: first, second
    integer :: stat

    call make(net, 2)
    allocate (first, source=net)
    allocate (second, source=net)
    call expect(first, 2, .false., "`source=`")
    call first%set_params([3.0_dp])
    call expect(net, 2, .false., "a change of the copy spares the original")
    call expect(second, 2, .false., "a change of the copy spares other copies")
    call net%update([1.0_dp])
    call expect(second, -1, .true., "a change of the original")
    call net%free()
    call expect(first, 3, .false., "a copy that has changed is its own")
    call second%update([1.0_dp], stat)
    call check(stat == tritonia_bad_argument, "a lost copy does not train")
    assigned = second
    call expect(assigned, -1, .true., "the copy of a lost copy")
    call make(second, 4)
    call expect(second, 4, .false., "a lost copy can be made anew")
  end subroutine borrowers

  subroutine potentials()
    type :: engine_type
      type(potential_type) :: potential
    end type engine_type
    type(engine_type) :: engine
    type(engine_type), allocatable :: engines(:)
    type(potential_type) :: original
    type(potential_type), allocatable :: borrowed
    character(200) :: message
    real(dp) :: energy
    integer :: stat

    call original%load("slab.safetensors")
    allocate (borrowed, source=original)
    call check(borrowed%depth() == 2, "a borrowed potential")
    call original%load("slab.safetensors")
    call borrowed%evaluate([1], reshape([0.0_dp, 0.0_dp, 0.0_dp], [3, 1]), energy, stat=stat, errmsg=message)
    call check(stat == tritonia_bad_argument .and. index(message, "bit for bit") > 0, "a lost potential")

    allocate (engines(0))
    engine%potential = original
    call original%free()
    engines = [engines, engine, engine]
    call check(engines(2)%potential%depth() == 2, "a list of potentials")
  end subroutine potentials

end module copy_cases

program test_copies
  use checks, only: finish
  use copy_cases, only: assignments, borrowers, components, lists, potentials
  implicit none (type, external)

  call assignments()
  call components()
  call lists()
  call borrowers()
  call potentials()
  call finish()
end program test_copies
