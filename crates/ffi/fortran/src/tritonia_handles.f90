!> Who frees what the library has made.
module tritonia_handles
  use, intrinsic :: iso_c_binding, only: c_associated, c_int32_t, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use tritonia_c, only: copying, freeing, report, tritonia_bad_argument
  implicit none (type, external)
  private
  public :: handle_type, adopt, assign_copy, release, is_borrowed, stale

  !> Fortran can copy a variable bit for bit, as `source=` and OpenMP's `firstprivate` do. Such a
  !> copy is at another address, and so only borrows the handle. The library checks each handle, so
  !> one that its owner has freed is an error.
  type :: handle_type
    type(c_ptr) :: pointer = c_null_ptr, owner = c_null_ptr
  end type handle_type

contains

  logical function is_borrowed(handle)
    type(handle_type), intent(in), target :: handle

    is_borrowed = c_associated(handle%pointer) .and. .not. c_associated(handle%owner, c_loc(handle))
  end function is_borrowed

  !> A handle that the library takes for one that has been freed.
  pure recursive type(c_ptr) function stale()
    stale = transfer(1_c_intptr_t, c_null_ptr)
  end function stale

  !> Takes over `new` if the call that made it has succeeded, and otherwise keeps what it has.
  subroutine adopt(handle, new, free, status, stat, errmsg)
    type(handle_type), intent(inout), target :: handle
    type(c_ptr), intent(in) :: new
    procedure(freeing) :: free
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(status, stat, errmsg)
    if (status /= 0) return
    call release(handle, free)
    handle%pointer = new
    handle%owner = c_loc(handle)
  end subroutine adopt

  subroutine assign_copy(handle, original, copy, free)
    type(handle_type), intent(inout), target :: handle
    type(c_ptr), value :: original
    procedure(copying) :: copy
    procedure(freeing) :: free
    type(c_ptr) :: new
    integer(c_int32_t) :: status

    new = c_null_ptr
    status = 0
    if (c_associated(original)) status = copy(original, new)
    ! An assignment has no `stat`, so the error waits for a call that has.
    if (status == tritonia_bad_argument) then
      new = stale()
      status = 0
    end if
    call adopt(handle, new, free, status)
  end subroutine assign_copy

  subroutine release(handle, free)
    type(handle_type), intent(inout), target :: handle
    procedure(freeing) :: free

    if (c_associated(handle%owner, c_loc(handle))) call free(handle%pointer)
    handle = handle_type()
  end subroutine release

end module tritonia_handles
