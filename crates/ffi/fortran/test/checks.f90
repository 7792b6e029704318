!> Counts checks, and reads the arrays that reference.rs writes to the working directory.
module checks
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none (type, external)
  private
  public :: check, finish, reference, near, same

  integer :: passed = 0, failed = 0

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) then
      passed = passed + 1
    else
      failed = failed + 1
      print "(2a)", "fails: ", what
    end if
  end subroutine check

  subroutine finish()
    print "(i0, a, i0, a)", passed, " passed, ", failed, " failed"
    if (failed > 0) error stop
  end subroutine finish

  function reference(name) result(values)
    character(*), intent(in) :: name
    real(real64), allocatable :: values(:)
    integer :: unit, bytes

    open (newunit=unit, file=name, access="stream", status="old", action="read")
    inquire (unit, size=bytes)
    allocate (values(bytes/8))
    read (unit) values
    close (unit)
  end function reference

  pure logical function near(found, expected, tolerance)
    real(real64), intent(in) :: found(:), expected(:), tolerance

    near = size(found) == size(expected)
    if (near) near = all(abs(found - expected) <= tolerance*(1 + abs(expected)))
  end function near

  !> Bit for bit.
  pure logical function same(found, expected)
    real(real64), intent(in) :: found(:), expected(:)

    same = size(found) == size(expected)
    if (same) same = all(transfer(found, [0_int64]) == transfer(expected, [0_int64]))
  end function same

end module checks
