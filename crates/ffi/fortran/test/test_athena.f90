!> Networks that athena saved reproduce its predictions. Each argument is a folder with `model.txt`,
!> `input.npy` and `expected.npy`.
program test_athena
  use, intrinsic :: iso_fortran_env, only: int16, real32, dp => real64
  use checks, only: check, finish, near
  use tritonia, only: array_view, network_type, view
  implicit none (type, external)
  type(network_type) :: net
  real(real32), allocatable, target :: x(:), y(:)
  real(real32), allocatable :: expected(:)
  integer, allocatable :: lengths(:)
  type(array_view) :: input(1)
  character(1024) :: folder
  integer :: i

  do i = 1, command_argument_count()
    call get_command_argument(i, folder)
    call net%load(trim(folder) // "/model.txt")
    x = npy(trim(folder) // "/input.npy")
    expected = npy(trim(folder) // "/expected.npy")
    y = 0*expected
    lengths = net%input_shape(1)
    lengths(size(lengths)) = size(x)/product(lengths(:size(lengths) - 1))
    input = shaped(x, lengths)
    call net%predict(input, [shaped(y, net%output_shape(1, input))])
    call check(near(real(y, dp), real(expected, dp), 1e-5_dp), trim(folder))
  end do
  call finish()

contains

  function npy(path) result(values)
    character(*), intent(in) :: path
    real(real32), allocatable :: values(:)
    integer(int16) :: header
    integer :: unit, bytes

    open (newunit=unit, file=path, access="stream", status="old", action="read")
    inquire (unit, size=bytes)
    read (unit, pos=9) header
    allocate (values((bytes - 10 - header)/4))
    read (unit, pos=11 + header) values
    close (unit)
  end function npy

  type(array_view) function shaped(values, n)
    real(real32), intent(in), target :: values(:)
    integer, intent(in) :: n(:)
    real(real32), pointer :: grid(:, :, :, :, :)
    integer :: m(5)

    m = reshape(n, [5], pad=[1])
    grid(1:m(1), 1:m(2), 1:m(3), 1:m(4), 1:m(5)) => values
    select case (size(n))
    case (2)
      shaped = view(grid(:, :, 1, 1, 1))
    case (3)
      shaped = view(grid(:, :, :, 1, 1))
    case (4)
      shaped = view(grid(:, :, :, :, 1))
    case default
      shaped = view(grid)
    end select
  end function shaped

end program test_athena
