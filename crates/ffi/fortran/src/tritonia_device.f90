!> The choice of a device.
module tritonia_device
  use, intrinsic :: iso_c_binding, only: c_char, c_int32_t
  use tritonia_c, only: report, to_c
  implicit none (type, external)
  private
  public :: set_device

  interface
    integer(c_int32_t) function tritonia_set_device(name) bind(c)
      import :: c_char, c_int32_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
    end function tritonia_set_device
  end interface

contains

  !> Sends the work of all networks and potentials to "cpu", "cuda" or "xla" from now on.
  subroutine set_device(name, stat, errmsg)
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(tritonia_set_device(to_c(name)), stat, errmsg)
  end subroutine set_device

end module tritonia_device
