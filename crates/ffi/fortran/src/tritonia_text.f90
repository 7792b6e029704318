!> Writes the keys of a job's tables. Each function gives `, name = value`, or nothing without a value.
module tritonia_text
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none (type, external)
  private
  public :: text_key, flag_key, integer_key, real_key, integer_text, real_text, quoted, lower

contains

  pure function text_key(name, text) result(key)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: text
    character(:), allocatable :: key

    key = ""
    if (present(text)) key = ", " // name // " = " // quoted(text)
  end function text_key

  pure function flag_key(name, flag) result(key)
    character(*), intent(in) :: name
    logical, intent(in), optional :: flag
    character(:), allocatable :: key

    key = ""
    if (present(flag)) key = ", " // name // " = " // trim(merge("true ", "false", flag))
  end function flag_key

  !> A number, or one for each axis, which a job lists in reverse.
  pure function integer_key(name, numbers, default) result(key)
    character(*), intent(in) :: name
    integer, intent(in), optional :: numbers(..), default
    character(:), allocatable :: key

    key = ""
    if (present(default)) key = ", " // name // " = " // integer_text(default)
    if (present(numbers)) key = ", " // name // " = " // integer_text(numbers, reversed=.true.)
  end function integer_key

  !> A number, or a list in brackets.
  pure function integer_text(numbers, reversed) result(text)
    integer, intent(in) :: numbers(..)
    logical, intent(in), optional :: reversed
    character(:), allocatable :: text
    character(32) :: digits
    logical :: backwards
    integer :: i

    backwards = .false.
    if (present(reversed)) backwards = reversed
    select rank (numbers)
    rank (0)
      write (digits, "(i0)") numbers
      text = trim(digits)
    rank (1)
      text = ""
      do i = 0, size(numbers) - 1
        write (digits, "(i0)") numbers(merge(ubound(numbers, 1) - i, lbound(numbers, 1) + i, backwards))
        text = text // ", " // trim(digits)
      end do
      text = "[" // text(3:) // "]"
    rank default
      text = quoted("an array of rank 2 or more")
    end select
  end function integer_text

  pure function real_key(name, number, default) result(key)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: number
    character(*), intent(in), optional :: default
    character(:), allocatable :: key

    key = ""
    if (present(default)) key = ", " // name // " = " // default
    if (present(number)) key = ", " // name // " = " // real_text(number)
  end function real_key

  !> A number of any usual kind. Single precision keeps the digits that it was written with.
  pure function real_text(number) result(text)
    class(*), intent(in) :: number
    character(:), allocatable :: text
    character(32) :: digits

    select type (number)
    type is (real(real32))
      write (digits, "(es16.6e3)", decimal="point") number
    type is (real(real64))
      write (digits, "(es26.16e3)", decimal="point") number
    type is (integer(int32))
      write (digits, "(i0)") number
    type is (integer(int64))
      write (digits, "(i0)") number
    class default
      digits = quoted("of another type")
    end select
    text = trim(adjustl(digits))
  end function real_text

  pure function quoted(text)
    character(*), intent(in) :: text
    character(:), allocatable :: quoted
    character, parameter :: backslash = achar(92)
    integer :: i

    quoted = '"'
    do i = 1, len_trim(text)
      if (text(i:i) == '"' .or. text(i:i) == backslash) quoted = quoted // backslash
      quoted = quoted // text(i:i)
    end do
    quoted = quoted // '"'
  end function quoted

  pure function lower(text)
    character(*), intent(in) :: text
    character(len(text)) :: lower
    integer :: i, letter

    lower = adjustl(text)
    do i = 1, len(text)
      letter = index("ABCDEFGHIJKLMNOPQRSTUVWXYZ", lower(i:i))
      if (letter > 0) lower(i:i) = achar(iachar("a") + letter - 1)
    end do
  end function lower

end module tritonia_text
